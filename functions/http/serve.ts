import middy, { type MiddlewareObj } from '@middy/core'
import { errorStatus, TxyardError, UnavailableError } from '../../shared/model/errors.ts'
import type { Log } from '../../shared/model/log.ts'
import { formatValue } from '../../shared/model/format-value.ts'
import type { Handler } from '../host.ts'
import { asHandler } from '../middleware.ts'
import { matchRoute, getAllowedMethods, type Operation, type RouteMatch } from '../routes.ts'
import { type HttpEvent, type Request, requestOf } from './request.ts'
import { type HttpResponse, createProblemResponse } from './response.ts'

export type HttpHandler = Handler<HttpEvent, HttpResponse>
export type Responder = (request: Request, match: RouteMatch) => HttpResponse | Promise<HttpResponse>

/** Responds with 503 before the function times out, after which the gateway would respond in its own error format. */
const earlyTimeout = {
  timeoutEarlyInMillis: 500,
  timeoutEarlyResponse(): never {
    throw new UnavailableError('The request timed out. A write may or may not have been stored')
  },
}

/** Creates the handler of a function that serves the operations in `responders`. Every error becomes problem+json. */
export function createHttpHandler(log: Log, responders: Partial<Record<Operation, Responder>>): HttpHandler {
  const routeRequest = (event: HttpEvent): ReturnType<Responder> => {
    const request = requestOf(event)
    const match = matchRoute(request.method === 'HEAD' ? 'GET' : request.method, request.path)
    const respond = match && responders[match.operation]
    return respond ? respond(request, match) : respondToUnmatchedRoute(request)
  }
  return asHandler(middy<HttpEvent, HttpResponse>(routeRequest, earlyTimeout).use(createProblemMiddleware(log)))
}

/** Converts an error to a problem+json response. The text of an unexpected exception goes only to `log`. */
function createProblemMiddleware(log: Log): MiddlewareObj<HttpEvent, HttpResponse> {
  return {
    onError(invocation) {
      const { error, event, context } = invocation
      const requestId = context.awsRequestId
      const publicError =
        error instanceof TxyardError
          ? error
          : new TxyardError(
              'internal',
              `The request failed. The cause is in the log, under the request id ${requestId}`,
            )
      if (errorStatus[publicError.code] >= 500) {
        const { method, path } = requestOf(event)
        const txId = /tx-[0-9a-f]{40}/.exec(path)?.[0]
        log.error('The request failed', { requestId, operation: matchRoute(method, path)?.operation, txId, error })
      }
      invocation.response = createProblemResponse(publicError)
    },
  }
}

function respondToUnmatchedRoute({ method, path, query }: Request): HttpResponse {
  const allowedMethods: string[] = getAllowedMethods(path)
  // An HTTP API treats a trailing slash as a different route, so the request reaches the fallback function.
  if (allowedMethods.includes(method) && path.endsWith('/')) {
    const search = query.length > 0 ? `?${new URLSearchParams(query as [string, string][]).toString()}` : ''
    const location = `../${encodeURIComponent(path.split('/').at(-2) ?? '')}${search}`
    return { statusCode: 308, headers: { location }, body: '' }
  }
  if (allowedMethods.length === 0 || allowedMethods.includes(method)) {
    return createProblemResponse(
      new TxyardError('not_found', `No route matches ${formatValue(path)}. See /v1/openapi.json`),
    )
  }
  const allow = allowedMethods.join(', ')
  return createProblemResponse(
    new TxyardError('method_not_allowed', `${formatValue(path)} allows ${allow}, not ${formatValue(method)}`),
    {
      allow,
    },
  )
}
