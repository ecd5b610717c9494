// The scripts of `txyard doctor` and `txyard restore`: lua/recovery/.
import { type Fields, separator, toFields } from '../../model/fields.ts'
import { generateId, getTxShard } from '../../model/ids.ts'
import { encodeFlag, pushFields, pushList } from '../arguments.ts'
import type { StoreFault } from '../errors.ts'
import type { Store } from '../store.ts'
import type { Manifest, SaveCounters } from './admin.ts'
import { paginateFields } from './archive.ts'

/** What becomes of a recovered transaction. A `lost` one is stuck, and can only be aborted. */
export type Disposition = 'finished' | 'asleep' | 'stuck' | 'lost'

export interface RecoveryState {
  /** Undefined if the shard needs no repair. */
  fault: StoreFault | undefined
  /** The hash `recovery`. */
  progress: Fields
}

export async function beginRecovery(
  store: Store,
  shard: number,
  settings: Manifest['settings'],
): Promise<RecoveryState> {
  const [fault, ...progress] = await store.call('recovery/begin', shard, pushFields([], settings))
  return { fault: (fault || undefined) as StoreFault | undefined, progress: toFields(progress) }
}

/** Replaces what Redis has of a transaction. With `isLoss`, the restore lists it as not fully recovered. */
export async function replaceTransaction(
  store: Store,
  record: Fields,
  disposition: Disposition,
  isLoss: boolean,
): Promise<void> {
  const txId = record.get('txId')!
  const head = [txId, disposition, encodeFlag(isLoss), '', generateId(), record.size]
  for (const page of paginateFields(record)) {
    await store.call('recovery/replace', getTxShard(txId), pushFields([...head], page))
  }
}

/** Deletes Redis's copy of a transaction that the archive holds with the final `status`. */
export async function deleteOutdatedCopy(store: Store, txId: string, status: string): Promise<void> {
  await store.call('recovery/replace', getTxShard(txId), [txId, '', '', status, generateId(), 0, 0])
}

export async function reviewTransaction(store: Store, txId: string, action: Disposition | 'resave'): Promise<void> {
  await store.callItem('recovery/review', getTxShard(txId), [txId, action])
}

export interface RowIndex {
  lastId: string
  /** Of externalIds, and of the references of finished transactions. */
  digests: string[]
  /** The unfinished transaction of each reference digest. */
  references: Fields
  /** The counters of the transactions that stay in the archive. */
  counts: Map<string, number>
}

export async function indexRows(store: Store, shard: number, index: RowIndex): Promise<void> {
  const args = pushFields(pushFields(pushList([index.lastId], index.digests), index.references), index.counts)
  await store.call('recovery/index-rows', shard, args)
}

export type ScanTask = 'copyFingerprints' | 'resetPermits' | 'list'

export async function scanShard(
  store: Store,
  shard: number,
  cursor: string,
  task: ScanTask,
): Promise<{ cursor: string; lostFingerprintCount: number; txIds: string[] }> {
  const [nextCursor, count, ...txIds] = await store.call('recovery/scan', shard, [cursor, task])
  return { cursor: nextCursor!, lostFingerprintCount: Number(count), txIds }
}

export async function readHash(
  store: Store,
  shard: number,
  name: 'plans' | 'apiKeys' | 'messageCounts',
): Promise<Fields> {
  const fields: Fields = new Map()
  let cursor = '0'
  do {
    const [nextCursor, ...flat] = await store.call('recovery/read-hash', shard, [name, cursor])
    toFields(flat).forEach((value, field) => fields.set(field, value))
    cursor = nextCursor!
  } while (cursor !== '0')
  return fields
}

export async function writeHash(
  store: Store,
  shard: number,
  name: 'recovery' | 'apiKeys' | 'references' | 'messageCounts',
  fields: Fields,
  { replaces = false } = {},
): Promise<void> {
  for (const page of paginateFields(fields)) {
    await store.call('recovery/write-hash', shard, pushFields([name, encodeFlag(replaces)], page))
    replaces = false
  }
}

export async function finishRecovery(
  store: Store,
  shard: number,
  { committedCount, highestNumber }: SaveCounters,
): Promise<{ lostIds: string[]; progress: Fields }> {
  const [lostIds, ...progress] = await store.call('recovery/finish', shard, [committedCount, highestNumber])
  return { lostIds: lostIds ? lostIds.split(' ') : [], progress: toFields(progress) }
}

export interface InspectedTransaction {
  txId: string
  status: string
  sequence: number
  /** 0 unless it is offloaded. */
  evictedSequence: number
  owner: string
  webhookStatus: string
  residentBytes: number
}

export interface InspectedPage {
  cursor: string
  faults: string[]
  uncheckedCount: number
  indexNames: string[]
  transactions: InspectedTransaction[]
}

/** Checks a page of the shard's keys or, with `indexName`, of that index. */
export async function inspectPage(
  store: Store,
  shard: number,
  cursor: string,
  indexName?: string,
): Promise<InspectedPage> {
  const [nextCursor, ...results] = await store.call('recovery/inspect', shard, [
    indexName ? 'index' : 'keys',
    cursor,
    indexName ?? '',
  ])
  const rows = Object.groupBy(
    results.map((result) => result.split(separator)),
    ([kind]) => kind!,
  )
  return {
    cursor: nextCursor!,
    faults: rows.fault?.map(([, subject, problem]) => `${subject} ${problem}`) ?? [],
    uncheckedCount: rows.unchecked?.length ?? 0,
    indexNames: rows.index?.map(([, name]) => name!) ?? [],
    transactions: (rows.transaction ?? []).map(([, txId, status, sequence, evicted, owner, webhookStatus, bytes]) => ({
      txId: txId!,
      status: status!,
      sequence: Number(sequence),
      evictedSequence: Number(evicted),
      owner: owner!,
      webhookStatus: webhookStatus!,
      residentBytes: Number(bytes),
    })),
  }
}

export async function readTotals(store: Store, shard: number): Promise<{ counts: Fields; usage: Fields }> {
  const [, ...totals] = await store.call('recovery/inspect', shard, ['totals', '', ''])
  const [counts, usage] = totals.map((text) => toFields(text.split(separator), 1))
  return { counts: counts!, usage: usage! }
}

export async function holdPermits(store: Store, shard: number, holds: [key: string, txId: string][]): Promise<void> {
  await store.call('recovery/hold-permits', shard, [2 * holds.length, ...holds.flat()])
}
