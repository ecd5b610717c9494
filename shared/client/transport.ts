import type { ErrorCode } from '../model/errors.ts'
import { parseJson, toJson } from '../model/json.ts'

export interface ClientOptions {
  /** The API's URL, including any stage or base path. */
  url: string | URL
  apiKey: string
  /** The maximum number of retries of an idempotent request. 3 by default. */
  retries?: number | undefined
  /** The timeout of each attempt. 35 seconds by default, which is longer than a long poll. */
  timeoutMs?: number | undefined
  fetch?: typeof fetch | undefined
}

/** `network`: no response. `unexpected`: a response that is not from txyard, such as a gateway's or a proxy's. */
export type ApiErrorCode = ErrorCode | 'network' | 'unexpected'

/** After a status of 0 or 5xx, a write may or may not have been stored. */
export class ApiError extends Error {
  override readonly name: string = 'ApiError'
  /** 0 if there was no response. */
  readonly status: number
  readonly code: ApiErrorCode

  constructor(status: number, code: ApiErrorCode, message: string, options?: ErrorOptions) {
    super(message, options)
    this.status = status
    this.code = code
  }
}

export type Query = Readonly<Record<string, string | number | bigint | boolean | Date | null | undefined>>

export interface ApiRequest {
  method: 'GET' | 'POST' | 'PUT' | 'DELETE'
  path: string
  query?: Query | undefined
  body?: unknown
  headers?: Readonly<Record<string, string>> | undefined
  /** Whether this write can be retried without being applied twice. */
  isIdempotent?: boolean
  signal?: AbortSignal | undefined
}

export type Send = <Body>(request: ApiRequest) => Promise<Body>

type Outcome = { responseBody: unknown } | { error: ApiError; retryAfterMs: number }

const maxRetryDelayMs = 10_000

export function createTransport(options: ClientOptions): Send {
  const { retries = 3, timeoutMs = 35_000 } = options
  const baseUrl = parseBaseUrl(options.url)
  const authorization = `Bearer ${parseApiKey(options.apiKey)}`

  async function sendOnce(url: string, init: RequestInit, signal: AbortSignal | undefined): Promise<Outcome> {
    const timeout = AbortSignal.timeout(timeoutMs)
    try {
      const response = await (options.fetch ?? fetch)(url, {
        ...init,
        // Following a redirect would turn a POST into a GET.
        redirect: 'manual',
        signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
      })
      return toOutcome(response, await response.text())
    } catch (cause) {
      signal?.throwIfAborted()
      const message = `No response from ${baseUrl}${timeout.aborted ? ` within ${timeoutMs} ms` : ''}`
      return { error: new ApiError(0, 'network', message, { cause }), retryAfterMs: 0 }
    }
  }

  return async <Body>(request: ApiRequest): Promise<Body> => {
    const { method, body, signal } = request
    const url = baseUrl + request.path + formatQueryString(request.query)
    const init = {
      method,
      headers: { ...request.headers, authorization, ...(body !== undefined && { 'content-type': 'application/json' }) },
      body: body === undefined ? undefined : toJson(body, 'The request'),
    }
    for (let retryCount = 0; ; retryCount++) {
      const outcome = await sendOnce(url, init, signal)
      if ('responseBody' in outcome) return outcome.responseBody as Body
      if (retryCount >= retries || !isRetryable(request, outcome.error)) throw outcome.error
      const backoffMs = 200 * 2 ** retryCount * (0.5 + Math.random() / 2)
      await sleep(Math.min(maxRetryDelayMs, outcome.retryAfterMs + backoffMs), signal)
    }
  }
}

function isRetryable({ method, isIdempotent }: ApiRequest, { status, code }: ApiError): boolean {
  // The gateway rejects a throttled request before it invokes any function.
  if (status === 429) return code === 'unexpected'
  return (method === 'GET' || isIdempotent === true) && (status === 0 || status >= 500)
}

function toOutcome({ ok, status, headers }: Response, text: string): Outcome {
  const responseBody = parseJsonObject(text)
  if (ok && responseBody) return { responseBody }
  const error =
    typeof responseBody?.code === 'string' && typeof responseBody.detail === 'string'
      ? new ApiError(status, responseBody.code as ErrorCode, responseBody.detail)
      : new ApiError(status, 'unexpected', `The response with status ${status} is not from txyard's API`)
  return { error, retryAfterMs: 1000 * (Number(headers.get('retry-after')) || 0) }
}

function parseJsonObject(text: string): Record<string, unknown> | undefined {
  try {
    return text.startsWith('{') ? (parseJson(text) as Record<string, unknown>) : undefined
  } catch {
    return undefined
  }
}

function parseBaseUrl(input: string | URL): string {
  const url = URL.canParse(String(input)) ? new URL(input) : undefined
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
    throw new TypeError("The API's url must start with https:// or http://")
  }
  return url.origin + url.pathname.replace(/\/+$/, '')
}

/** Validates the key before fetch does, because fetch's error for an invalid header contains the header's value. */
function parseApiKey(apiKey: unknown): string {
  const key = typeof apiKey === 'string' ? apiKey.trim() : ''
  if (/^[!-~]+$/.test(key)) return key
  throw new TypeError('The API key is missing, or contains whitespace or a non-ASCII character')
}

function formatQueryString(query: Query = {}): string {
  const parameters = new URLSearchParams()
  for (const [name, value] of Object.entries(query)) {
    if (value != null) parameters.set(name, value instanceof Date ? value.toISOString() : String(value))
  }
  return parameters.size > 0 ? `?${parameters.toString()}` : ''
}

function sleep(ms: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(finishSleep, signal?.aborted ? 0 : ms)
    signal?.addEventListener('abort', finishSleep)
    function finishSleep(): void {
      clearTimeout(timer)
      signal?.removeEventListener('abort', finishSleep)
      resolve()
    }
  })
}
