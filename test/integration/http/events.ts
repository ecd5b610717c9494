import type { HttpApiEvent, RestApiEvent } from '../../../functions/http/request.ts'
import { matchRoute } from '../../../functions/routes.ts'

export interface TestRequest {
  method: string
  /** The path and query string, percent-encoded. */
  target: string
  headers?: Record<string, string>
  /** A gateway encodes a binary body as base64. */
  body?: string | Buffer | undefined
}

function encodeBody({ body }: TestRequest) {
  return Buffer.isBuffer(body) ? { body: body.toString('base64'), isBase64Encoded: true } : { body }
}

/** An HTTP API decodes the path and lowercases headers. */
export function createHttpApiEvent(request: TestRequest): HttpApiEvent {
  const [path = '', rawQueryString = ''] = request.target.split('?')
  return {
    rawPath: decodeURIComponent(path),
    rawQueryString,
    headers: Object.fromEntries(new Headers(request.headers)),
    requestContext: { stage: '$default', http: { method: request.method } },
    ...encodeBody(request),
  }
}

/** A REST API behind a custom domain keeps the base path and the case of headers, and has null for what is absent. */
export function createRestApiEvent(request: TestRequest): RestApiEvent {
  const [path = '', query] = request.target.split('?')
  const parameters = new URLSearchParams(query)
  const match = matchRoute(request.method, path)
  const capitalised = Object.entries(request.headers ?? {}).map(([name, value]) => [name.toUpperCase(), value])
  return {
    httpMethod: request.method,
    path: `/payments${path}`,
    resource: match?.route.path ?? '/{proxy+}',
    pathParameters: match?.parameters ?? { proxy: path.slice(1) },
    multiValueQueryStringParameters: query
      ? Object.fromEntries([...parameters.keys()].map((name) => [name, parameters.getAll(name)]))
      : null,
    headers: request.headers ? Object.fromEntries(capitalised) : null,
    ...encodeBody(request),
    ...(request.body === undefined && { body: null }),
  }
}

export const gateways = { 'HTTP API': createHttpApiEvent, 'REST API': createRestApiEvent }

export function createLambdaContext(timeoutMs = 29_000) {
  const deadline = Date.now() + timeoutMs
  return { awsRequestId: 'request-1', getRemainingTimeInMillis: () => deadline - Date.now() }
}
