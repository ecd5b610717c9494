import { isUtf8 } from 'node:buffer'
import { createTextDecoder, getCharset } from '../../shared/model/charset.ts'
import { getContentCoding } from '../../shared/model/content-coding.ts'
import { LimitError, TxyardError } from '../../shared/model/errors.ts'
import { limits } from '../../shared/model/limits.ts'
import { formatBytes, parseUntrustedJson } from '../../shared/model/json.ts'
import { formatValue } from '../../shared/model/format-value.ts'
import { decodePercentEscapes } from '../../shared/model/percent-encoding.ts'

type StringRecord = Readonly<Record<string, string | undefined>>

interface EventBody {
  headers?: StringRecord | null
  body?: string | null
  isBase64Encoded?: boolean
}

/** The fields used from an HTTP API's event (payload 2.0). */
export interface HttpApiEvent extends EventBody {
  rawPath: string
  rawQueryString?: string
  requestContext: { stage?: string; http: { method: string } }
}

/** The fields used from a REST API's event (payload 1.0). */
export interface RestApiEvent extends EventBody {
  httpMethod: string
  path: string
  resource?: string
  pathParameters?: StringRecord | null
  multiValueQueryStringParameters?: Readonly<Record<string, readonly string[] | undefined>> | null
}

export type HttpEvent = HttpApiEvent | RestApiEvent

/** A request from either kind of gateway. */
export interface Request {
  readonly method: string
  /** Without the stage or a custom domain's base path. */
  readonly path: string
  readonly query: readonly (readonly [name: string, value: string])[]
  /** Whether decoding `query` replaced an invalid escape. `getQueryEntries` and `queryOf` then throw. */
  readonly isQueryMalformed: boolean
  /** By lower-case name. */
  readonly headers: StringRecord
  readonly body: string
  readonly isBase64Encoded: boolean
}

/** Fits a value at its limit that is indented or escaped, and stays under Lambda's 6 MB as base64. */
const maxBodyBytes = 4 * 2 ** 20

/** Never throws: the error handler calls it too. */
export function requestOf(event: HttpEvent): Request {
  return 'rawPath' in event ? convertHttpApiEvent(event) : convertRestApiEvent(event)
}

function convertHttpApiEvent(event: HttpApiEvent): Request {
  const { rawPath, rawQueryString = '', isBase64Encoded = false } = event
  const { stage = '$default', http } = event.requestContext
  const hasStagePrefix = stage !== '$default' && rawPath.startsWith(`/${stage}/`)
  const query = rawQueryString ? [...new URLSearchParams(rawQueryString)] : []
  return {
    method: http.method,
    path: hasStagePrefix ? rawPath.slice(stage.length + 1) : rawPath,
    query,
    isQueryMalformed: hasReplacementCharacter(query) && !isUtf8(decodePercentEscapes(rawQueryString)),
    headers: event.headers ?? {},
    body: event.body ?? '',
    isBase64Encoded,
  }
}

function convertRestApiEvent(event: RestApiEvent): Request {
  const body = event.body ?? ''
  const isBase64Encoded = event.isBase64Encoded ?? false
  const query = Object.entries(event.multiValueQueryStringParameters ?? {}).flatMap(([name, values = []]) =>
    values.map((value) => [name, value] as const),
  )
  const headers = Object.fromEntries(
    Object.entries(event.headers ?? {}).map(([name, value]) => [name.toLowerCase(), value]),
  )
  // A REST API decompresses these codings itself, so the header may no longer describe the body.
  if (/^(gzip|deflate)$/i.test(headers['content-encoding'] ?? '')) {
    if (!isBase64Encoded || isUtf8(Buffer.from(body, 'base64'))) delete headers['content-encoding']
  }
  // The event has only the decoded query, where a U+FFFD that was sent is indistinguishable from a substituted one.
  const isQueryMalformed = hasReplacementCharacter(query)
  return { method: event.httpMethod, path: getRestPath(event), query, isQueryMalformed, headers, body, isBase64Encoded }
}

function hasReplacementCharacter(query: Request['query']): boolean {
  return query.some(([name, value]) => name.includes('\uFFFD') || value.includes('\uFFFD'))
}

/** A REST event's `path` starts with a custom domain's base path; its `resource` does not. */
function getRestPath({ path, resource, pathParameters }: RestApiEvent): string {
  const resourcePath = resource?.replace(/\{(\w+)\+?\}/g, (_, name: string) => pathParameters?.[name] ?? '') ?? path
  return path.endsWith('/') && !resourcePath.endsWith('/') ? `${resourcePath}/` : resourcePath
}

/** One gateway decodes the path and the other does not. No valid parameter contains a %, so decoding twice is safe. */
export function decodeSegment(segment = ''): string {
  try {
    return decodeURIComponent(segment)
  } catch {
    return segment
  }
}

/** The query's parameters in order. Throws if a percent escape in the query is not UTF-8. */
export function getQueryEntries({ query, isQueryMalformed }: Request): Request['query'] {
  if (!isQueryMalformed) return query
  throw new TxyardError('invalid_request', 'The query has a percent escape that is not valid UTF-8')
}

export function queryOf(request: Request): Record<string, string> {
  const values = Object.create(null) as Record<string, string>
  for (const [name, value] of getQueryEntries(request)) {
    if (name in values) {
      throw new TxyardError('invalid_request', `The query has the parameter ${formatValue(name)} twice`)
    }
    values[name] = value
  }
  return values
}

function checkBodySize({ body, isBase64Encoded }: Request): void {
  if (body.length * 3 <= maxBodyBytes) return
  const byteCount = Buffer.byteLength(body, isBase64Encoded ? 'base64' : 'utf8')
  if (byteCount <= maxBodyBytes) return
  throw new LimitError(
    `The body is ${byteCount} bytes; the limit is ${formatBytes(maxBodyBytes)}, ` +
      `with up to ${formatBytes(limits.valueBytes)} of data or ${formatBytes(limits.switchBytes)} of switch value`,
    'too_large',
  )
}

/**
 * A gateway that passes a body as text replaces bytes that are not UTF-8 with U+FFFD, which changes its length.
 * So U+FFFD is accepted only if Content-Length shows that the sender wrote it.
 */
function checkBodyIntact({ body, headers, isBase64Encoded }: Request): void {
  if (isBase64Encoded || !body.includes('\uFFFD')) return
  if (Buffer.byteLength(body) === Number(headers['content-length'])) return
  throw new TxyardError(
    'invalid_request',
    'The body has U+FFFD, which the gateway substitutes for bytes that are not valid UTF-8; send uncompressed UTF-8',
  )
}

/** The bytes of the body as they were sent. Throws if there are too many, or if the gateway has altered them. */
export function getBodyBytes(request: Request): Buffer {
  checkBodySize(request)
  checkBodyIntact(request)
  return Buffer.from(request.body, request.isBase64Encoded ? 'base64' : 'utf8')
}

function getBodyText(request: Request): string {
  if (request.isBase64Encoded) {
    return createTextDecoder(getCharset(request.headers['content-type']), 'The body')(getBodyBytes(request))
  }
  checkBodySize(request)
  checkBodyIntact(request)
  return request.body
}

/** Parses the body as JSON whatever its Content-Type is, since `curl -d` labels it a form and `fetch` labels it text. */
export function jsonOf(request: Request, envelopeDepth = 1): unknown {
  const coding = getContentCoding(request.headers['content-encoding'])
  if (coding !== undefined) {
    throw new TxyardError('unsupported_media_type', `Content-Encoding ${formatValue(coding)} is not supported`)
  }
  if (request.body === '') throw new TxyardError('invalid_request', 'The body is empty; send a JSON object')
  return parseUntrustedJson(getBodyText(request), 'The body', envelopeDepth)
}
