import { TxyardError } from './errors.ts'
import { formatValue } from './format-value.ts'

/** The bytes of a body are not text in its charset, or the charset is not supported. */
export class CharsetError extends TxyardError {}

/** The `charset` parameter of `contentType`, or UTF-8. */
export function getCharset(contentType = ''): string {
  return /;\s*charset\s*=\s*"?([^\s";]+)/i.exec(contentType)?.[1] ?? 'UTF-8'
}

/** Returns a function that decodes `charset` and throws on invalid bytes. `label` names the body in errors. */
export function createTextDecoder(charset: string, label: string): (bytes: Uint8Array) => string {
  let decoder: InstanceType<typeof TextDecoder>
  try {
    decoder = new TextDecoder(charset, { fatal: true })
  } catch {
    throw new CharsetError('unsupported_media_type', `${label} has the unsupported charset ${formatValue(charset)}`)
  }
  return (bytes) => {
    try {
      return decoder.decode(bytes)
    } catch {
      throw new CharsetError(
        'invalid_request',
        `${label} is not valid ${charset} text; send UTF-8, or declare its charset in Content-Type`,
      )
    }
  }
}
