// The scripts that move transactions to Postgres and back: lua/archive/.
import { constants } from '../../model/constants.ts'
import { type Fields, separator, toFields } from '../../model/fields.ts'
import { createResidentTest, isSwitchOrEventField } from '../../model/hash-fields.ts'
import { generateId, getTxShard } from '../../model/ids.ts'
import type { Caller } from '../../model/requests.ts'
import { pushFields, pushList } from '../arguments.ts'
import type { Store } from '../store.ts'
import type { ClaimStatus, Heartbeat } from './workers.ts'
import { selectScript } from './transactions.ts'

const readTimeoutMs = 5000

export interface ArchiveWork {
  status: ClaimStatus
  /** Prune transactions that finished before this time. */
  pruneBefore: number | undefined
  /** lua/admin/verify-stores.lua explains these two. */
  saveNumber: number
  confirmedSaveCount: number
  restoreIds: string[]
  batchIds: string[]
  /** Transactions to snapshot that are too large for one reply. */
  largeIds: string[]
  snapshots: Fields[]
}

function splitIds(text: string | undefined): string[] {
  return text ? text.split(' ') : []
}

export async function claimArchiveWork(
  store: Store,
  shard: number,
  { worker, sequence, mode }: Heartbeat,
  { restoreCount, saveCount }: { restoreCount: number; saveCount: number },
): Promise<ArchiveWork> {
  const [status, pruneBefore, saveNumber, confirmedSaveCount, restoreIds, batchIds, largeIds, ...snapshots] =
    await store.call('archive/claim', shard, [worker, sequence, mode, restoreCount, saveCount])
  return {
    status: status as ClaimStatus,
    pruneBefore: pruneBefore ? Number(pruneBefore) : undefined,
    saveNumber: Number(saveNumber),
    confirmedSaveCount: Number(confirmedSaveCount),
    restoreIds: splitIds(restoreIds),
    batchIds: splitIds(batchIds),
    largeIds: splitIds(largeIds),
    snapshots: snapshots.map((packed) => toFields(packed.split(separator), 1)),
  }
}

/** The rows of those batches that no other archiver has confirmed. A script would hash every byte, so this is not one. */
export async function readBatchRows(store: Store, shard: number, batchIds: readonly string[]): Promise<Buffer[]> {
  if (batchIds.length === 0) return []
  const keys = batchIds.map((id) => store.getKey(shard, `batchRows:${id}`))
  const rows = await store.connection.send((client) => client.mgetBuffer(keys), readTimeoutMs)
  return rows.filter((each) => each !== null)
}

/** `saveCount` is how many saves Postgres has committed for the shard, including the one with these batches. */
export async function confirmBatches(
  store: Store,
  shard: number,
  saveCount: number,
  batchIds: readonly string[],
): Promise<void> {
  await store.call('archive/confirm-batches', shard, pushList([saveCount], batchIds))
}

function getOffloadArguments(snapshot: Fields): { residentBytes: number; names: string[] } {
  const isResident = createResidentTest(snapshot)
  const [keptNames, deletedNames]: [string[], string[]] = [[], []]
  let residentBytes = 0
  for (const [name, value] of snapshot) {
    if (!isResident(name)) deletedNames.push(name)
    else if (isSwitchOrEventField(name)) residentBytes += Buffer.byteLength(value)
    if (isResident(name)) keptNames.push(name)
  }
  if (residentBytes > constants.singleReadBytes) return { residentBytes, names: deletedNames }
  // A long poll or an expired attempt adds these without a new sequence.
  return {
    residentBytes,
    names: [...new Set([...keptNames, ...['watchers', 'webhook_expiryCount', 'hook_expiryCount'].filter(isResident)])],
  }
}

/** Evicts or offloads a transaction whose `snapshot` Postgres holds. Resolves to false if it has changed since. */
export async function confirmSnapshot(store: Store, snapshot: Fields): Promise<boolean> {
  const txId = snapshot.get('txId')!
  // Reporting the remaining events changes it, which schedules its next snapshot.
  if (snapshot.has('completionTime') && snapshot.has('switchesUnread')) return false
  const isEvictable = snapshot.has('completionTime') && !snapshot.has('webhook_phase') && !snapshot.has('hook_phase')
  const { residentBytes, names } = isEvictable ? { residentBytes: 0, names: [] } : getOffloadArguments(snapshot)
  const args = pushList([txId, snapshot.get('sequenceOfUpdate')!, residentBytes], names)
  return (await store.callItem('archive/confirm-snapshot', getTxShard(txId), args))[0] === 'ok'
}

export async function beginPrune(store: Store, shard: number, beforeTime: number): Promise<void> {
  await store.call('archive/begin-prune', shard, [beforeTime])
}

export type RestoreStart = { status: 'resident' | 'offloaded'; token: undefined } | { status: 'absent'; token: string }

/** Call it before reading the transaction from Postgres. */
export async function beginRestore(store: Store, txId: string, caller: Caller = {}): Promise<RestoreStart> {
  const [status, token] = await store.callItem(selectScript('archive/begin-restore', caller), getTxShard(txId), [
    txId,
    generateId(),
  ])
  return { status, token } as RestoreStart
}

const pageCharacters = 512 * 1024
const pageFieldCount = 1000

/** Splits fields into pages that each fit one script call. */
export function* paginateFields(fields: Fields): Generator<Fields> {
  let page: Fields = new Map()
  let characterCount = 0
  for (const [name, value] of fields) {
    if (page.size === pageFieldCount || (page.size > 0 && characterCount + value.length > pageCharacters)) {
      yield page
      page = new Map()
      characterCount = 0
    }
    page.set(name, value)
    characterCount += value.length
  }
  yield page
}

/**
 * Writes an archived record into Redis: with `token` an evicted transaction, and without it the part of an offloaded one
 * that is not resident. It is `stale` if Redis has changed since `beginRestore`, and `expired` if retention may delete it.
 */
export async function restoreSnapshot(
  store: Store,
  snapshot: Fields,
  token: string | undefined,
  caller: Caller = {},
): Promise<'restored' | 'stale' | 'expired' | 'tooManyBytes'> {
  const txId = snapshot.get('txId')!
  const isResident = createResidentTest(snapshot)
  const fields = token ? snapshot : new Map([...snapshot].filter(([name]) => !isResident(name)))
  // An unfinished transaction is restored even at its owner's byte limit, so that it can be cancelled.
  const limitedOwner = (snapshot.has('completionTime') && caller.owner) || ''
  const head = [txId, token ?? '', snapshot.get('sequenceOfUpdate')!, generateId(), fields.size, limitedOwner]
  const script = selectScript('archive/restore', caller)
  for (const page of paginateFields(fields)) {
    const [status] = await store.callItem(script, getTxShard(txId), pushFields([...head], page))
    if (status === 'stale' || status === 'expired' || status === 'tooManyBytes') return status
  }
  return 'restored'
}
