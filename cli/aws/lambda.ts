import { randomUUID } from 'node:crypto'
import type { IncomingMessage, RequestListener } from 'node:http'
import type { Context } from '../../functions/host.ts'
import { isAddressedToLoopback, maxLambdaPayloadBytes, readBody, sendResponse, type ProxyResponse } from './http.ts'

export type LambdaFunction = (event: unknown) => Promise<unknown>

export function createLambdaContext(timeoutSeconds: number): Context {
  const deadline = Date.now() + timeoutSeconds * 1000
  return { awsRequestId: randomUUID(), getRemainingTimeInMillis: () => deadline - Date.now() }
}

function createJsonResponse(statusCode: number, value: unknown, headers?: Record<string, string>): ProxyResponse {
  return { statusCode, headers: { 'content-type': 'application/json', ...headers }, body: JSON.stringify(value) }
}

function createErrorResponse(statusCode: number, type: string, message: string): ProxyResponse {
  return createJsonResponse(statusCode, { Type: 'User', message }, { 'x-amzn-errortype': type })
}

/** A page on another origin cannot add an Authorization header without a preflight, which this server rejects. */
function isFromSdk(request: IncomingMessage): boolean {
  const { authorization = '', origin } = request.headers
  return isAddressedToLoopback(request) && origin === undefined && authorization.startsWith('AWS4-HMAC-SHA256 ')
}

/** Emulates Lambda's Invoke API. `onError` receives the exceptions of asynchronous invocations. */
export function createInvokeListener(
  findFunction: (functionName: string) => LambdaFunction | undefined,
  onError: (error: unknown, functionName: string) => void,
): RequestListener {
  async function handleRequest(request: IncomingMessage): Promise<ProxyResponse> {
    if (!isFromSdk(request))
      return createErrorResponse(403, 'AccessDeniedException', 'Only an AWS SDK on this machine may invoke')
    const [, name] = /^\/2015-03-31\/functions\/([^/]+)\/invocations(\?|$)/.exec(request.url ?? '') ?? []
    if (!name || request.method !== 'POST')
      return createErrorResponse(404, 'UnknownOperationException', 'Only Invoke is supported')
    const invoke = findFunction(name)
    if (!invoke) return createErrorResponse(404, 'ResourceNotFoundException', `Function not found: ${name}`)

    const body = await readBody(request, maxLambdaPayloadBytes)
    if (!body)
      return createErrorResponse(413, 'RequestTooLargeException', `The payload is over ${maxLambdaPayloadBytes} bytes`)
    let event: unknown
    try {
      event = JSON.parse(body.toString() || '{}')
    } catch {
      return createErrorResponse(400, 'InvalidRequestContentException', 'The payload is not JSON')
    }

    const type = request.headers['x-amz-invocation-type']
    if (type === 'DryRun') return { statusCode: 204 }
    if (type === 'Event') {
      invoke(event).catch((error: unknown) => onError(error, name))
      return { statusCode: 202 }
    }
    return invoke(event).then(
      (result) => createJsonResponse(200, result ?? null),
      (error: Error) =>
        createJsonResponse(
          200,
          { errorType: error.name, errorMessage: error.message },
          { 'x-amz-function-error': 'Unhandled' },
        ),
    )
  }
  return (request, response) =>
    void handleRequest(request).then(
      (result) => sendResponse(response, result),
      () => response.destroy(),
    )
}
