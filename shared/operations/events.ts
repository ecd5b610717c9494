import { TxyardError } from '../model/errors.ts'
import { computeReferenceDigest, generateId } from '../model/ids.ts'
import { parseJson, toJson } from '../model/json.ts'
import type { ProviderEvent, UnhandledEvent } from '../model/requests.ts'
import { getSummaryValue } from '../model/summary.ts'
import { isFinal } from '../model/views.ts'
import {
  claimReference,
  type EventRemoval,
  type NextEvent,
  readNextEvent,
  storeEvent,
} from '../redis/scripts/events.ts'
import { readLiveSummary } from '../redis/scripts/transactions.ts'
import type { Engine } from './engine.ts'
import { findArchivedReference, findExternalId } from './read.ts'
import { encodeEvent, sendEvent } from './send-event.ts'
import { createBufferFullError, encodeSwitch, setSwitch } from './switches.ts'

const bufferTtlMs = 24 * 3_600_000
/** Error codes that a retry of the same write would get again. */
const rejectionCodes = new Set(['limit_exceeded', 'too_large', 'invalid_request', 'invalid_input'])

/**
 * Buffers `event` for the reference of `digest`, or without one stores it as 'notFound'. Resolves to whether the
 * reference has a transaction by now.
 */
async function storeWithoutTransaction({ store }: Engine, event: UnhandledEvent, digest?: string): Promise<boolean> {
  const buffer = digest === undefined ? undefined : { digest, ttlMs: bufferTtlMs }
  const { isBufferFull, hasTransaction } = await storeEvent(
    store,
    { webhook: event.webhook, json: toJson(event) },
    buffer,
  )
  if (isBufferFull) throw createBufferFullError(event.webhook)
  return hasTransaction
}

/** Resolves to false if the transaction `txId` does not exist. */
async function writeEvent(engine: Engine, txId: string, event: UnhandledEvent, bufferedId?: string): Promise<boolean> {
  const { value, ...metadata } = event
  const { webhook, eventId, version } = metadata
  const origin = { id: `ev-${generateId()}`, webhook, json: toJson({ ...metadata, txId }), bufferedId }
  try {
    if (event.event) await sendEvent(engine, txId, { name: event.event, value, eventId }, {}, origin)
    else await setSwitch(engine, txId, { name: event.switch!, value, eventId, version }, {}, origin)
    return true
  } catch (error) {
    if (error instanceof TxyardError && error.code === 'not_found') return false
    throw error
  }
}

async function applyEvent(engine: Engine, txId: string | undefined, event: UnhandledEvent): Promise<void> {
  if (!txId || !(await writeEvent(engine, txId, event))) await storeWithoutTransaction(engine, event)
}

async function applyBufferedEvent(engine: Engine, txId: string, id: string, json: string): Promise<EventRemoval> {
  try {
    const isFound = await writeEvent(engine, txId, parseJson(json) as UnhandledEvent, id)
    return isFound ? { id } : { id, reason: 'notFound' }
  } catch (error) {
    if (!(error instanceof TxyardError && rejectionCodes.has(error.code))) throw error
    engine.options.log.warn('A buffered provider event was rejected', { id, txId, error })
    return { id, reason: 'rejected', txId }
  }
}

/**
 * Applies the events buffered for a reference, oldest first, each deleted only once it is stored. Any number of callers
 * may do so at once. Resolves to what Redis knows of the reference.
 */
async function applyBufferedEvents(engine: Engine, digest: string): Promise<NextEvent> {
  for (let removal: EventRemoval | undefined; ;) {
    const next = await readNextEvent(engine.store, digest, removal)
    if (next.status !== 'found' || !next.event) return next
    removal = await applyBufferedEvent(engine, next.txId, next.event.id, next.event.json)
  }
}

/** Makes the buffered event `id` unhandled, as 'notFound', unless its reference has a transaction to apply it to. */
export async function expireBufferedEvent(engine: Engine, digest: string, id: string): Promise<void> {
  // The reference may have been added by a run that crashed before it applied the buffered events.
  await applyBufferedEvents(engine, digest)
  await readNextEvent(engine.store, digest, { id, reason: 'notFound' })
}

/** Resolves once the event is stored: on its transaction, buffered for its reference, or as unhandled. */
export async function deliverEvent(engine: Engine, webhook: string, routed: ProviderEvent): Promise<void> {
  // An event that is buffered must not turn out too large when it is applied.
  if (routed.event) encodeEvent(routed.event, routed.value)
  else encodeSwitch(routed.switch!, routed.value)
  const event = { ...routed, webhook, receivedTime: new Date(engine.store.clock.now()).toISOString() }
  if ('txId' in event) return applyEvent(engine, event.txId, event)
  if ('externalId' in event)
    return applyEvent(engine, await findExternalId(engine, event.owner, event.externalId), event)

  const digest = computeReferenceDigest(event.reference)
  const reference = await applyBufferedEvents(engine, digest)
  if (reference.status === 'found') return applyEvent(engine, reference.txId, event)
  const archivedId = reference.status === 'lookup' ? await findArchivedReference(engine, event.reference) : undefined
  if (archivedId) await applyEvent(engine, archivedId, event)
  else if (await storeWithoutTransaction(engine, event, digest)) await applyBufferedEvents(engine, digest)
}

/** Points a reference at a transaction and applies its buffered events; or resolves to the transaction that has it. */
export async function addReference(engine: Engine, txId: string, reference: string): Promise<string | undefined> {
  const digest = computeReferenceDigest(reference)
  for (let finishedId: string | undefined; ;) {
    const { holderId, hasBufferedEvents } = await claimReference(engine.store, digest, txId, finishedId)
    if (hasBufferedEvents) await applyBufferedEvents(engine, digest)
    if (!holderId) return undefined
    const holder = await readLiveSummary(engine.store, holderId)
    if (holder && !isFinal(getSummaryValue(holder, 'status'))) return holderId
    finishedId = holderId
  }
}
