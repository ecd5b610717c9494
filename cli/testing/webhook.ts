import type { HttpApiEvent } from '../../functions/http/request.ts'
import { toJson } from '../../shared/model/json.ts'

export interface TestWebhookRequest {
  /** Text and bytes are sent as they are, and anything else as JSON. */
  body?: unknown
  /** The exact text or bytes, instead of `body`. */
  rawBody?: string | Uint8Array
  headers?: Record<string, string>
  query?: Record<string, string>
  /** False skips the webhook's `verify`, for a test that has no signature. */
  verify?: boolean
}

export interface TestWebhookResponse {
  status: number
  body: string
}

export function createWebhookEvent(name: string, request: TestWebhookRequest): HttpApiEvent {
  const body = request.rawBody ?? request.body ?? ''
  const bytes = body instanceof Uint8Array ? body : Buffer.from(typeof body === 'string' ? body : toJson(body))
  const headers = Object.fromEntries(new Headers(request.headers))
  return {
    rawPath: `/webhooks/${name}`,
    rawQueryString: new URLSearchParams(request.query).toString(),
    requestContext: { http: { method: 'POST' } },
    headers: { 'content-type': 'application/json', ...headers },
    body: Buffer.from(bytes).toString('base64'),
    isBase64Encoded: true,
  }
}
