// Switch reads, switch writes and events from outside a transaction. A step's own are in lease.ts.
import { getTxShard } from '../../model/ids.ts'
import type { Caller } from '../../model/requests.ts'
import { type Argument, encodeFlag, pushList } from '../arguments.ts'
import type { Store } from '../store.ts'
import { type Absence, selectScript } from './transactions.ts'

/** Equal values have equal digests. A deletion has an empty text and digest. */
export interface EncodedSwitch {
  text: string
  digest: string
}

/** What the script needs to know about a write that comes from a provider event. */
export interface EventOrigin {
  /** The id of its record, if it becomes unhandled. */
  id: string
  webhook: string
  /** The event without its value. */
  json: string
  /** The record id of a buffered event, which makes the write idempotent. */
  bufferedId: string | undefined
}

export interface SwitchWriteArguments {
  name: string
  value: EncodedSwitch
  eventId: string | undefined
  version: number | undefined
  origin: EventOrigin | undefined
}

export type SwitchRejection = 'forbidden' | 'tooManySwitches' | 'tooMuchState' | 'tooManyBytes' | 'bufferFull'

/** The pipeline has a schema for the value. `jsonSchema` is undefined if its library cannot express it as one. */
export interface Unvalidated {
  status: 'unvalidated'
  transactionType: string
  jsonSchema: string | undefined
}

export interface EventWriteArguments {
  name: string
  text: string
  eventId: string | undefined
  origin: EventOrigin
  isFromProvider: boolean
}

function encodeEnvelope({ id, webhook, json }: EventOrigin, version?: number): string {
  return `${id} ${webhook} ${version ?? ''} ${json}`
}

function listEventIds(eventId: string | undefined, origin: EventOrigin | undefined): string[] {
  return [eventId, origin?.bufferedId].filter((id) => id !== undefined)
}

function decodeUnvalidated(transactionType: string | undefined, jsonSchema: string | undefined): Unvalidated {
  return { status: 'unvalidated', transactionType: transactionType!, jsonSchema: jsonSchema || undefined }
}

export async function writeSwitch(
  store: Store,
  txId: string,
  caller: Caller,
  { name, value, eventId, version, origin }: SwitchWriteArguments,
  isValidated: boolean,
): Promise<Absence | Unvalidated | { status: 'ok' | SwitchRejection; changed: boolean; woke: boolean }> {
  const args = [txId, caller.owner ?? '', caller.operator ?? '', name, value.text, value.digest, version ?? '']
  args.push(origin ? encodeEnvelope(origin, version) : '', encodeFlag(origin?.bufferedId), encodeFlag(isValidated))
  pushList(args, listEventIds(eventId, origin))
  const [status, changed, woke] = await store.callItem(selectScript('switches/set', caller), getTxShard(txId), args)
  if (status === 'unvalidated') return decodeUnvalidated(changed, woke)
  return { status: status as 'ok', changed: changed === '1', woke: woke === '1' }
}

export async function writeEvent(
  store: Store,
  txId: string,
  caller: Caller,
  { name, text, eventId, origin, isFromProvider }: EventWriteArguments,
  isValidated: boolean,
): Promise<
  | Absence
  | Unvalidated
  | { status: 'ok' | 'finished' | 'tooManyEvents' | SwitchRejection; queued: boolean; woke: boolean }
> {
  const args: Argument[] = [txId, caller.owner ?? '', caller.operator ?? '', name, text, encodeEnvelope(origin)]
  args.push(encodeFlag(isFromProvider), encodeFlag(origin.bufferedId), encodeFlag(isValidated))
  pushList(args, listEventIds(eventId, origin))
  const [status, queued, woke] = await store.callItem(selectScript('events/send', caller), getTxShard(txId), args)
  if (status === 'unvalidated') return decodeUnvalidated(queued, woke)
  return { status: status as 'ok', queued: queued === '1', woke: woke === '1' }
}

export async function readSwitch(
  store: Store,
  txId: string,
  { owner = '' }: Caller,
  name: string,
): Promise<Absence | { status: 'ok' | 'forbidden'; text: string | undefined }> {
  const [status, text] = await store.callItem('switches/read', getTxShard(txId), [txId, owner, name])
  return { status: status as 'ok', text: text || undefined }
}
