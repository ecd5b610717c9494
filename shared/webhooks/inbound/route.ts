import { isRecord } from '../../definition/options.ts'
import type { RawWebhookRequest, Webhook, WebhookRequest } from '../../definition/webhook.ts'
import { CharsetError } from '../../model/charset.ts'
import { TxyardError, UnavailableError } from '../../model/errors.ts'
import { limits } from '../../model/limits.ts'
import type { EventTarget, ProviderEvent, StartRequest } from '../../model/requests.ts'
import { encodeValue, toJson } from '../../model/json.ts'
import { checkEventName, checkId, checkOwner, checkSwitchName, toId } from '../../model/names.ts'
import { formatValue } from '../../model/format-value.ts'
import { parseBody } from './body.ts'
import { decompressRequest } from './decompress.ts'

export type RoutedAction = ProviderEvent | { start: StartRequest }

export interface ReplyBody {
  contentType: string
  body: string
}

/**
 * The switch writes, events and starts for a provider's request, in order. Throws `unauthorized` if verification fails, a 4xx error if
 * the body cannot be decoded, and `internal` if the app's `route` is at fault, so that the provider resends it.
 */
export async function readEvents(
  webhook: Webhook,
  rawRequest: RawWebhookRequest,
  parseStart: (start: unknown) => StartRequest,
): Promise<RoutedAction[]> {
  const request = parseRequest(await authenticateRequest(webhook, rawRequest))
  let routedEvents: unknown[]
  try {
    routedEvents = [await webhook.route(request)].flat()
  } catch (cause) {
    if (cause instanceof CharsetError) throw cause
    throw new TxyardError('internal', `The route of the webhook "${webhook.name}" threw`, { cause })
  }
  try {
    return routedEvents
      .filter((event) => event !== undefined && event !== null)
      .map((event) => (isRecord(event) && 'start' in event ? checkStart(event, parseStart) : checkEvent(event)))
  } catch (cause) {
    const { code, message } = cause as TxyardError
    const detail = `The route of the webhook "${webhook.name}" returned an invalid event. ${message}`
    throw new TxyardError(code === 'too_large' || code === 'limit_exceeded' ? code : 'internal', detail, { cause })
  }
}

/** The response body, if `webhook` defines one. Call it only after the request's events are stored. */
export async function buildReply(webhook: Webhook, rawRequest: RawWebhookRequest): Promise<ReplyBody | undefined> {
  const reply =
    typeof webhook.reply === 'function'
      ? await webhook.reply(parseRequest(decompressRequest(rawRequest)))
      : webhook.reply
  if (reply === undefined) return undefined
  if (typeof reply === 'string') return { contentType: 'text/plain; charset=utf-8', body: reply }
  return { contentType: 'application/json', body: toJson(reply) }
}

/** If the body is not text, the error is thrown when `body` is read, so that a route can decode `rawBody` itself. */
function parseRequest(request: RawWebhookRequest): WebhookRequest {
  try {
    return { ...request, body: parseBody(request.rawBody, request.headers['content-type']) }
  } catch (error) {
    if (!(error instanceof CharsetError)) throw error
    return {
      ...request,
      get body(): never {
        throw error
      },
    }
  }
}

/**
 * Returns `request` with its body decompressed. Some providers sign the bytes that they send, and others sign before
 * compressing, so a compressed request is verified in both forms, in that order.
 */
async function authenticateRequest(webhook: Webhook, request: RawWebhookRequest): Promise<RawWebhookRequest> {
  const verificationError = await getVerificationError(webhook, request)
  const decompressed = decompressRequest(request)
  if (!verificationError) return decompressed
  if (decompressed === request) throw verificationError
  const decompressedError = await getVerificationError(webhook, decompressed)
  if (decompressedError) throw decompressedError
  return decompressed
}

/** Undefined if `webhook.verify` accepts `request`. Throws `unavailable` if the verifier cannot fetch its secret. */
async function getVerificationError(webhook: Webhook, request: RawWebhookRequest): Promise<TxyardError | undefined> {
  let cause: unknown
  try {
    const result: unknown = await webhook.verify(request)
    if (result === true) return undefined
  } catch (error) {
    // The verifier may come from the app's own copy of this package, so `instanceof` does not apply.
    const { name, code, message } = Object(error) as TxyardError
    if (name === 'UnavailableError') throw new UnavailableError(message, { cause: error })
    if (name === 'TxyardError' && code === 'unauthorized') return new TxyardError(code, message)
    cause = error
  }
  return new TxyardError('unauthorized', 'The webhook was refused: it failed verification', { cause })
}

const allowedKeys = ['txId', 'owner', 'externalId', 'reference', 'switch', 'event', 'value', 'eventId', 'version']

function rejectEvent(problem: string): never {
  throw new TxyardError('invalid_request', problem)
}

function checkEvent(event: unknown): ProviderEvent {
  if (!isRecord(event)) rejectEvent(`It must be an object, not ${formatValue(event)}`)
  const unknownKey = Object.keys(event).find((field) => !allowedKeys.includes(field))
  if (unknownKey !== undefined)
    rejectEvent(`It has the unknown field ${formatValue(unknownKey)}; the fields are ${allowedKeys.join(', ')}`)
  // A misspelt field of the body is undefined, and must not be treated as the null that deletes a switch.
  if (event.value === undefined) rejectEvent('It has no value; null deletes the switch')
  encodeValue(event.value, 'Its value', limits.switchBytes)
  return {
    ...checkTarget(event),
    ...checkDestination(event),
    value: event.value,
    ...(event.eventId != null && { eventId: toId(event.eventId, 'Its eventId') }),
    ...(event.version != null && { version: checkVersion(event.version) }),
  }
}

function checkStart(routed: Record<string, unknown>, parseStart: (start: unknown) => StartRequest): RoutedAction {
  if (Object.keys(routed).length > 1)
    rejectEvent('It has other fields beside start; return a list to do several things')
  const start = parseStart(routed.start)
  if (start.externalId === undefined)
    rejectEvent('Its start needs metadata.externalId, since the provider may repeat it')
  return { start }
}

function checkDestination(routed: Record<string, unknown>): { switch: string } | { event: string } {
  if (routed.event === undefined) return { switch: checkSwitchName(routed.switch, 'Its switch') }
  if (routed.switch !== undefined) rejectEvent('It has both a switch and an event; return a list to send both')
  if (routed.version != null) rejectEvent('It has a version, which only a switch takes')
  return { event: checkEventName(routed.event, 'Its event') }
}

function checkTarget({ txId, owner, externalId, reference }: Record<string, unknown>): EventTarget {
  if ([txId, owner ?? externalId, reference].filter((target) => target != null).length !== 1) {
    rejectEvent('It needs exactly one target: txId, owner with externalId, or reference')
  }
  if (txId != null) return { txId: checkId(txId, 'Its txId') }
  if (reference != null) return { reference: toId(reference, 'Its reference') }
  return { owner: checkOwner(toId(owner, 'Its owner'), 'Its owner'), externalId: toId(externalId, 'Its externalId') }
}

/** Every value of a form is a string, so a numeric string is converted. */
function checkVersion(version: unknown): number {
  const isDigits =
    (typeof version === 'string' || typeof version === 'bigint') && /^-?\d+(\.\d+)?$/.test(String(version))
  const number = isDigits ? Number(version) : version
  if (typeof number === 'number' && Math.abs(number) <= Number.MAX_SAFE_INTEGER) return number
  return rejectEvent(`Its version must be a number below 2^53, not ${formatValue(version)}`)
}
