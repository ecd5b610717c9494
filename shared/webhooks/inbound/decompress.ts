import { brotliDecompressSync, constants, gunzipSync, inflateSync, zstdDecompressSync } from 'node:zlib'
import type { RawWebhookRequest } from '../../definition/webhook.ts'
import { getContentCoding } from '../../model/content-coding.ts'
import { LimitError, TxyardError } from '../../model/errors.ts'
import { formatValue } from '../../model/format-value.ts'
import { formatBytes } from '../../model/json.ts'

/** Equal to the limit on an uncompressed body. */
const maxOutputLength = 4 * 2 ** 20
/** RFC 9659 limits the window, which the decoder allocates, to 8 MiB. */
const zstdParameters = { [constants.ZSTD_d_windowLogMax]: 23 }

const decompressors = new Map<string, (bytes: Buffer) => Buffer>([
  ['gzip', (bytes) => gunzipSync(bytes, { maxOutputLength })],
  ['x-gzip', (bytes) => gunzipSync(bytes, { maxOutputLength })],
  ['deflate', (bytes) => inflateSync(bytes, { maxOutputLength })],
  ['br', (bytes) => brotliDecompressSync(bytes, { maxOutputLength })],
  ['zstd', (bytes) => zstdDecompressSync(bytes, { maxOutputLength, params: zstdParameters })],
])

/** Returns `request` itself if it has no Content-Encoding, or else a copy whose `rawBody` is decompressed. */
export function decompressRequest(request: RawWebhookRequest): RawWebhookRequest {
  const coding = getContentCoding(request.headers['content-encoding'])
  if (coding === undefined || request.rawBody.length === 0) return request
  const decompress = decompressors.get(coding)
  if (!decompress) {
    throw new TxyardError(
      'unsupported_media_type',
      `Content-Encoding ${formatValue(coding)} is not supported; use one of ${[...decompressors.keys()].join(', ')}`,
    )
  }
  try {
    return { ...request, rawBody: decompress(request.rawBody) }
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE') {
      throw new LimitError(`The webhook's body exceeds ${formatBytes(maxOutputLength)} when decompressed`, 'too_large')
    }
    const message = `The webhook's body is not valid ${coding} data, which its Content-Encoding declares`
    throw new TxyardError('invalid_request', message, { cause })
  }
}
