import { LimitError, TxyardError } from '../model/errors.ts'
import { generateId } from '../model/ids.ts'
import { encodeValue, toJson } from '../model/json.ts'
import { limits } from '../model/limits.ts'
import type { Caller, EventResult, EventSender, EventWrite } from '../model/requests.ts'
import { type EventOrigin, writeEvent } from '../redis/scripts/switches.ts'
import type { Engine } from './engine.ts'
import { assertSwitchAccepted, createBufferFullError } from './switches.ts'
import { runValidatedWrite } from './validate-write.ts'

export function encodeEvent(name: string, value: unknown): string {
  return encodeValue(value, `The value of the event "${name}"`, limits.eventBytes)
}

function getSender({ owner, operator }: Caller): EventSender {
  if (owner !== undefined) return { type: 'client', name: owner }
  return operator === undefined ? { type: 'connect', name: null } : { type: 'operator', name: operator }
}

/** What is reported if the transaction ends without consuming the event. No webhook's name is '-'. */
function createOrigin(engine: Engine, txId: string, { name, eventId }: EventWrite, caller: Caller): EventOrigin {
  const receivedTime = new Date(engine.store.clock.now()).toISOString()
  const json = toJson({ txId, event: name, eventId, webhook: '', sender: getSender(caller), receivedTime })
  return { id: `ev-${generateId()}`, webhook: '-', json, bufferedId: undefined }
}

/** `providerOrigin` is set for an event from a provider's webhook. */
export async function sendEvent(
  engine: Engine,
  txId: string,
  event: EventWrite,
  caller: Caller,
  providerOrigin?: EventOrigin,
): Promise<EventResult> {
  const { name, value, eventId } = event
  const text = encodeEvent(name, value)
  const origin = providerOrigin ?? createOrigin(engine, txId, event, caller)
  const write = { name, text, eventId, origin, isFromProvider: providerOrigin !== undefined }
  const { status, queued, woke } = await runValidatedWrite(
    engine,
    txId,
    caller,
    { kind: 'event', name, text },
    (isValidated) => writeEvent(engine.store, txId, caller, write, isValidated),
  )
  if (status === 'bufferFull') throw createBufferFullError(origin.webhook)
  if (status === 'forbidden') {
    throw new TxyardError('forbidden', `The event "${name}" is not among this pipeline's clientEvents`)
  }
  if (status === 'finished') {
    throw new TxyardError('wrong_status', `The event "${name}" cannot be sent: ${txId} has finished`)
  }
  if (status === 'tooManyEvents') {
    throw new LimitError(`"${name}" would pass the limit of ${limits.unconsumedEvents} unconsumed events in ${txId}`)
  }
  assertSwitchAccepted(status, txId, name)
  return { queued, woke }
}
