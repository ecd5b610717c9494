import { isUtf8 } from 'node:buffer'
import { randomUUID } from 'node:crypto'
import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http'
import { unescape } from 'node:querystring'
import type { APIGatewayProxyEventV2 } from 'aws-lambda'
import { TxyardError, type ErrorCode } from '../../shared/model/errors.ts'
import { createProblemResponse } from '../../functions/http/response.ts'
import { isAddressedToLoopback, maxLambdaPayloadBytes, readBody, sendResponse, type ProxyResponse } from './http.ts'

/** Invokes the function that serves the route of `event`, and resolves to its response. */
export type Integration = (event: APIGatewayProxyEventV2) => Promise<unknown>

const timeoutMs = 30_000
const textContentTypes = /^(text\/|application\/(json|xml|javascript))/i

function sendProblem(response: ServerResponse, code: ErrorCode, detail: string): void {
  sendResponse(response, createProblemResponse(new TxyardError(code, detail)))
}

function joinRepeatedValues(pairs: Iterable<[string, string]>): Record<string, string> {
  const joined = new Map<string, string>()
  for (const [name, value] of pairs) joined.set(name, joined.has(name) ? `${joined.get(name)},${value}` : value)
  return Object.fromEntries(joined)
}

function getHeaders({ headers, rawHeaders }: IncomingMessage): Record<string, string> {
  if (Object.keys(headers).length * 2 === rawHeaders.length && !headers['set-cookie']) {
    return headers as Record<string, string>
  }
  return joinRepeatedValues(
    rawHeaders.flatMap((name, index) => (index % 2 ? [] : [[name.toLowerCase(), rawHeaders[index + 1]!]])),
  )
}

/** Like an HTTP API, this decodes the path, joins repeated names with commas, and encodes a binary body as base64. */
function toEvent(request: IncomingMessage, body: Buffer): APIGatewayProxyEventV2 {
  const url = request.url ?? '/'
  const queryIndex = url.indexOf('?')
  const rawQueryString = queryIndex < 0 ? '' : url.slice(queryIndex + 1)
  const path = unescape(queryIndex < 0 ? url : url.slice(0, queryIndex))
  const headers = getHeaders(request)
  const isBase64Encoded = body.length > 0 && !(textContentTypes.test(headers['content-type'] ?? '') && isUtf8(body))
  const event: APIGatewayProxyEventV2 = {
    version: '2.0',
    routeKey: '$default',
    rawPath: path,
    rawQueryString,
    headers,
    requestContext: {
      accountId: '000000000000',
      apiId: 'local',
      domainName: headers.host ?? '',
      domainPrefix: 'local',
      http: {
        method: request.method ?? 'GET',
        path,
        protocol: 'HTTP/1.1',
        sourceIp: '127.0.0.1',
        userAgent: headers['user-agent'] ?? '',
      },
      requestId: randomUUID(),
      routeKey: '$default',
      stage: '$default',
      time: '',
      timeEpoch: Date.now(),
    },
    isBase64Encoded,
  }
  if (rawQueryString) event.queryStringParameters = joinRepeatedValues(new URLSearchParams(rawQueryString))
  if (body.length > 0) event.body = body.toString(isBase64Encoded ? 'base64' : 'utf8')
  return event
}

/** Emulates an API Gateway HTTP API with payload format 2.0. `onError` receives the exceptions of `integration`. */
export function createGatewayListener(integration: Integration, onError: (error: unknown) => void): RequestListener {
  async function handleRequest(request: IncomingMessage, response: ServerResponse): Promise<void> {
    // A provider's webhook may arrive through a tunnel with any Host header. Its signature authenticates it.
    if (!isAddressedToLoopback(request) && !request.url?.startsWith('/webhooks/')) {
      return sendProblem(response, 'forbidden', 'The Host header must be localhost or 127.0.0.1')
    }
    const body = await readBody(request, maxLambdaPayloadBytes)
    if (!body) {
      return sendProblem(response, 'too_large', 'The request is over 6 MiB; the limit for an input is 1 MiB of JSON')
    }
    const timer = setTimeout(
      sendProblem,
      timeoutMs,
      response,
      'unavailable',
      `The function timed out after ${timeoutMs} ms`,
    )
    try {
      sendResponse(response, (await integration(toEvent(request, body))) as ProxyResponse)
    } catch (error) {
      onError(error)
      sendProblem(response, 'internal', 'The function failed; its log has the cause')
    } finally {
      clearTimeout(timer)
    }
  }
  return (request, response) => void handleRequest(request, response).catch(() => response.destroy())
}
