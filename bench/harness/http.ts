import { Pool } from 'undici'

type HeaderValues = Record<string, string>

export interface HttpClient {
  /** Resolves to the parsed body, or to undefined if it is empty. Rejects for a status of 300 or more. */
  sendRequest: <Body>(method: string, path: string, body?: unknown, headers?: HeaderValues) => Promise<Body>
  close: () => Promise<void>
}

/** The HTTP client of every system: JSON over persistent HTTP/1.1 connections, with undici's lowest-level API. */
export function createHttpClient(origin: string, commonHeaders: HeaderValues = {}): HttpClient {
  const pool = new Pool(origin, { allowH2: false, keepAliveTimeout: 60_000, headersTimeout: 60_000, bodyTimeout: 0 })
  const defaultHeaders = { 'content-type': 'application/json', ...commonHeaders }

  async function sendRequest<Body>(method: string, path: string, body?: unknown, extra?: HeaderValues): Promise<Body> {
    const chunks: Buffer[] = []
    let status = 0
    const headers = extra ? { ...defaultHeaders, ...extra } : defaultHeaders
    const { promise, resolve, reject } = Promise.withResolvers()
    pool.dispatch(
      { method, path, headers, body: JSON.stringify(body) },
      {
        onRequestStart() {},
        onResponseStart: (_, statusCode) => void (status = statusCode),
        onResponseData: (_, chunk) => void chunks.push(chunk),
        onResponseEnd: resolve,
        onResponseError: (_, error) => reject(error),
      },
    )
    await promise
    const text = Buffer.concat(chunks).toString()
    if (status >= 300) throw new Error(`${method} ${path} returned status ${status}: ${text.slice(0, 300)}`)
    return (text ? JSON.parse(text) : undefined) as Body
  }
  return { sendRequest, close: () => pool.destroy() }
}
