import { errorStatus, LimitError, type TxyardError } from '../../shared/model/errors.ts'
import { toJson } from '../../shared/model/json.ts'

/** A response in the format that both API Gateway types accept. */
export interface HttpResponse {
  statusCode: number
  headers: Record<string, string>
  body: string
  isBase64Encoded?: boolean
}

/** The largest body that fits, as base64 and with headers, in Lambda's response limit of 6,291,456 bytes. */
export const maxResponseBytes = 4_700_000

/** Longer bodies are sent as base64, which adds a third. Lambda's JSON escaping can take three bytes per character. */
const maxPlainCharacters = 2_000_000

export function createJsonResponse(value: unknown, statusCode = 200): HttpResponse {
  const body = toJson(value)
  const headers = {
    'content-type': 'application/json',
    'cache-control': 'no-store',
    'x-content-type-options': 'nosniff',
  }
  if (body.length <= maxPlainCharacters) return { statusCode, headers, body }
  const bytes = Buffer.from(body)
  if (bytes.length > maxResponseBytes) {
    throw new LimitError(
      `The response is ${bytes.length} bytes; the limit is ${maxResponseBytes}. Request a smaller page`,
    )
  }
  return { statusCode, headers, body: bytes.toString('base64'), isBase64Encoded: true }
}

/** Formats an error as an RFC 9457 problem details response. */
export function createProblemResponse({ code, message }: TxyardError, headers?: Record<string, string>): HttpResponse {
  const status = errorStatus[code]
  // A static import of node:http would load Node's fetch implementation at every cold start.
  const { STATUS_CODES } = process.getBuiltinModule('node:http')
  const response = createJsonResponse({ title: STATUS_CODES[status], status, code, detail: message }, status)
  Object.assign(response.headers, { 'content-type': 'application/problem+json' }, headers)
  if (status === 401) response.headers['www-authenticate'] = 'Bearer'
  if (status === 429 || status === 503) response.headers['retry-after'] = code === 'unavailable' ? '1' : '5'
  return response
}
