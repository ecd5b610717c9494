import type { IncomingMessage, ServerResponse } from 'node:http'

/** Lambda's size limit for a request or a response. */
export const maxLambdaPayloadBytes = 6 * 1024 * 1024

/** Guards against DNS rebinding: a page can resolve its own name to 127.0.0.1, but cannot change the Host header. */
export function isAddressedToLoopback(request: IncomingMessage): boolean {
  return /^(127\.0\.0\.1|\[::1\]|([\w-]+\.)*localhost)(:\d+)?$/i.test(request.headers.host ?? '')
}

/** Resolves to undefined if the body exceeds `maxBytes`. The rest is discarded, so the client gets a response. */
export function readBody(request: IncomingMessage, maxBytes: number): Promise<Buffer | undefined> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = []
    let byteCount = 0
    request.on('data', (chunk: Buffer) => {
      byteCount += chunk.length
      if (byteCount <= maxBytes) chunks.push(chunk)
      else resolve(undefined)
    })
    request.on('end', () => resolve(chunks.length === 1 ? chunks[0] : Buffer.concat(chunks)))
    request.on('error', reject)
  })
}

export interface ProxyResponse {
  statusCode: number
  headers?: Record<string, string> | undefined
  body?: string | undefined
  isBase64Encoded?: boolean | undefined
}

export function sendResponse(
  response: ServerResponse,
  { statusCode, headers, body = '', isBase64Encoded }: ProxyResponse,
): void {
  if (response.headersSent) return
  const payload = isBase64Encoded ? Buffer.from(body, 'base64') : body
  // A spread followed by a property would make V8 create a hidden class for every response.
  const allHeaders = Object.assign({}, headers, { 'content-length': String(Buffer.byteLength(payload)) })
  response.writeHead(statusCode, allHeaders).end(payload)
}
