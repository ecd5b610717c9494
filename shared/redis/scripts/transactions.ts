// The scripts that a caller runs on a transaction: lua/transactions/, apart from a runner's.
import { type Fields, toFields } from '../../model/fields.ts'
import { getTxShard } from '../../model/ids.ts'
import type { Caller } from '../../model/requests.ts'
import type { SummaryValues } from '../../model/summary.ts'
import type { Status } from '../../model/views.ts'
import { packJournalFields, pushFields, pushList } from '../arguments.ts'
import type { ScriptName } from '../script-source.ts'
import type { Store } from '../store.ts'

/**
 * `missing`: Redis lacks the transaction, or the part of it that is needed. `notFound`: it is another owner's.
 * `unverified`: see lua/includes/store-check.lua.
 */
export type Absence = { status: 'missing' } | { status: 'notFound' } | { status: 'unverified' }

/** A full Redis refuses writes by client keys. */
export function selectScript(
  name: 'transactions/control' | 'switches/set' | 'events/send' | 'archive/begin-restore' | 'archive/restore',
  { owner }: Caller,
): ScriptName {
  return owner === undefined ? name : `${name}#deny-oom`
}

export interface StartArguments {
  /** The random part of the txId. */
  random: string
  owner: string
  transactionType: string
  externalDigest: string | undefined
  /** From the result `lookup`, once Postgres has said that the externalId is new. */
  token: string | undefined
  startAt: number | undefined
  longPoll: { replyQueue: string; waitMs: number } | undefined
  /** The path of the pipeline's mutex, and the digest of the input's value there. */
  mutex: { by: string; digest: string } | undefined
  otherMutexKey: string | undefined
  byteCount: number
  fields: Fields
}

export type StartResult =
  | { status: 'started'; txId: string; transactionStatus: Status; hasMutex: boolean }
  | { status: 'mutex'; by: string }
  | { status: 'repeat'; txId: string }
  | { status: 'lookup'; token: string }
  | { status: 'lost' | 'unverified' | 'unknownType' | 'tooManyUnfinished' | 'tooManyBytes' }

export async function startTransaction(store: Store, shard: number, start: StartArguments): Promise<StartResult> {
  const { random, owner, transactionType, externalDigest = '', token = '', startAt = '', longPoll } = start
  const fields = new Map(start.fields)
  if (externalDigest) fields.set('externalDigest', externalDigest)
  // lua/includes/watchers.lua describes this field.
  if (longPoll) fields.set('watchers', `${longPoll.replyQueue},end,${store.clock.toReal(Date.now() + longPoll.waitMs)}`)
  const args = [
    random,
    owner,
    transactionType,
    externalDigest,
    token,
    startAt,
    start.byteCount,
    packJournalFields(fields),
  ]
  const { mutex, otherMutexKey } = start
  if (mutex || otherMutexKey)
    pushList(args, [mutex?.by ?? '', mutex?.digest ?? '', ...(otherMutexKey ? [otherMutexKey] : [])])
  const [status, detail, hasMutex] = await store.callItem('transactions/start', shard, args)
  if (status === 'mutex') return { status, by: detail! }
  if (status === 'queued' || status === 'sleeping')
    return { status: 'started', txId: detail!, transactionStatus: status, hasMutex: hasMutex === '1' }
  return (status === 'lookup' ? { status, token: detail } : { status, txId: detail }) as StartResult
}

export interface ControlArguments {
  action: 'cancel' | 'wake' | 'resume' | 'skip' | 'abort' | 'redeliver'
  /** JSON. */
  note?: string | undefined
  /** JSON. */
  output?: string | undefined
}

export type ControlResult = Absence | { status: 'ok' | 'forbidden' } | { status: 'refused'; reason: string }

export async function controlTransaction(
  store: Store,
  txId: string,
  caller: Caller,
  { action, note = '', output = '' }: ControlArguments,
): Promise<ControlResult> {
  const args = [txId, caller.owner ?? '', caller.operator ?? '', action, note, output]
  const [status, reason] = await store.callItem(selectScript('transactions/control', caller), getTxShard(txId), args)
  return { status, reason } as ControlResult
}

export interface WatchArguments {
  owner: string | undefined
  replyQueue: string
  /** With it, a change past this sequence is a reply. Without it, only the end is. */
  afterSequence: number | undefined
  waitMs: number
}

export async function watchTransaction(
  store: Store,
  txId: string,
  { owner, replyQueue, afterSequence, waitMs }: WatchArguments,
): Promise<Absence | { status: 'ok'; values: SummaryValues }> {
  const mode = afterSequence === undefined ? 'end' : owner ? 'change' : 'observe'
  const args = [txId, owner ?? '', replyQueue, mode, afterSequence ?? '', waitMs]
  const [status, ...values] = await store.callItem('transactions/watch', getTxShard(txId), args)
  return { status: status as 'ok', values }
}

export type FindResult = { status: 'found'; txId: string } | { status: 'lookup' | 'none' }

export async function findByDigest(
  store: Store,
  shard: number,
  index: 'externalIds' | 'references',
  digest: string,
): Promise<FindResult> {
  const [status, txId] = await store.callItem('transactions/find', shard, [index, digest])
  return { status, txId } as FindResult
}

export interface LiveSearch {
  index: 'live' | 'stuck'
  fromId: string
  beforeId: string
  limit: number
  expectedFields: Fields
}

/** The matches are complete from `downTo` up. Without `downTo`, the index has no more. */
export async function listLive(
  store: Store,
  shard: number,
  { index, fromId, beforeId, limit, expectedFields }: LiveSearch,
): Promise<{ txIds: string[]; downTo: string | undefined }> {
  const args = pushFields([index, fromId, beforeId, limit], expectedFields)
  const [downTo, ...txIds] = await store.call('transactions/list-live', shard, args)
  return { txIds, downTo: downTo || undefined }
}

/** What Redis has of a summary: all of it, the resident part of an offloaded transaction, or nothing. */
export async function readLiveSummary(store: Store, txId: string): Promise<SummaryValues | undefined> {
  const [status, ...values] = await store.callItem('transactions/read-summary', getTxShard(txId), [txId])
  return status === 'ok' ? values : undefined
}

export interface FieldPage {
  fields: Fields
  /** The transaction's sequence when the last field was read. */
  sequence: string
}

const namesPerCall = 1000

/** The named fields that exist, read in bounded calls. Undefined if the transaction is not in Redis. */
export async function readFields(store: Store, txId: string, names: readonly string[]): Promise<FieldPage | undefined> {
  const page: FieldPage = { fields: new Map(), sequence: '' }
  for (let readCount = 0; readCount < names.length;) {
    const requested = names.slice(readCount, readCount + namesPerCall)
    const args = pushList([txId], requested)
    const [status, sequence, ...values] = await store.callItem('transactions/read-fields', getTxShard(txId), args)
    if (status === 'missing') return undefined
    values.forEach((value, index) => value && page.fields.set(requested[index]!, value))
    page.sequence = sequence!
    readCount += values.length
  }
  return page
}

/** Flow entries, outputs and `once` values never change, so they can be read after the fields that refer to them. */
function isImmutable(name: string): boolean {
  return /^(flow|output|once|child|items):|^transactionInput$/.test(name)
}

export interface LiveRecord {
  fields: Fields
  /** False if a large record changed while it was being read. */
  isConsistent: boolean
}

/** Every field that Redis has of a transaction, or undefined. */
export async function readLiveRecord(store: Store, txId: string): Promise<LiveRecord | undefined> {
  for (;;) {
    const [status, ...parts] = await store.callItem('transactions/read-record', getTxShard(txId), [txId])
    if (status === 'missing') return undefined
    if (status === 'complete') return { fields: toFields(parts), isConsistent: true }
    const [sequence, ...names] = parts
    const ordered = [...names.filter((name) => !isImmutable(name)), ...names.filter(isImmutable)]
    const page = await readFields(store, txId, ordered)
    // If one of these is absent, the transaction has been offloaded meanwhile.
    if (page && names.every((name) => !isImmutable(name) || name.startsWith('items:') || page.fields.has(name))) {
      return { fields: page.fields, isConsistent: page.sequence === sequence }
    }
  }
}
