import { CharsetError, createTextDecoder, getCharset } from '../../model/charset.ts'
import type { TxyardError } from '../../model/errors.ts'
import { parseProviderJson } from '../../model/json.ts'
import { decodePercentEscapes } from '../../model/percent-encoding.ts'

const label = "The webhook's body"

/**
 * Parses JSON and forms, and returns any other body as text, or undefined if it is empty.
 *
 * @throws CharsetError if `rawBody`, or a percent escape in a form, is not text in the charset of `contentType`.
 */
export function parseBody(rawBody: Buffer, contentType = ''): unknown {
  if (rawBody.length === 0) return undefined
  const mediaType = contentType.split(';', 1)[0]!.trim().toLowerCase()
  const charset = getCharset(contentType)
  const text = createTextDecoder(charset, label)(rawBody)
  const isForm = mediaType === 'application/x-www-form-urlencoded'
  // curl labels JSON as a form. Parsed as one, malformed JSON would become a field name.
  if (/[/+]json$/.test(mediaType) || (isForm && /^\s*\{/.test(text))) return parseProviderJson(text, label)

  // Other senders label JSON as text, or not at all.
  if (/^\s*[{[]/.test(text)) {
    try {
      return parseProviderJson(text, label)
    } catch (error) {
      if ((error as TxyardError).code !== 'invalid_request') throw error
    }
  }
  return isForm ? parseForm(rawBody, charset) : text
}

/**
 * A repeated field becomes an array. `URLSearchParams` and `querystring.parse` are unsuitable: they replace an escape
 * that is not UTF-8 with U+FFFD.
 */
function parseForm(rawBody: Buffer, charset: string): Record<string, string | string[]> {
  if (new TextDecoder(charset).encoding.startsWith('utf-16')) {
    throw new CharsetError('unsupported_media_type', `${label} is a form in ${charset}, which is not supported`)
  }
  const decodeText = createTextDecoder(charset, label)
  const decodeComponent = (component: string): string => decodeText(decodePercentEscapes(component))
  const fields = new Map<string, string[]>()
  // A form escapes its own whitespace, so any at the end comes from a file or a shell.
  const end = rawBody.findLastIndex((byte) => byte > 0x20) + 1
  // Latin-1 maps each byte to one character, so the form can be split before it is decoded.
  for (const pair of rawBody.toString('latin1', 0, end).split('&')) {
    if (pair === '') continue
    const separatorIndex = pair.includes('=') ? pair.indexOf('=') : pair.length
    const name = decodeComponent(pair.slice(0, separatorIndex))
    fields.getOrInsert(name, []).push(decodeComponent(pair.slice(separatorIndex + 1)))
  }
  return Object.fromEntries(Array.from(fields, ([name, values]) => [name, values.length === 1 ? values[0]! : values]))
}
