// Decides, for each transaction of a shard under repair, which store's copy counts and what becomes of it.
import { decodePlan } from '../interpreter/plan.ts'
import type { Fields } from '../model/fields.ts'
import { createResidentTest } from '../model/hash-fields.ts'
import { getStartTime, getTxShard } from '../model/ids.ts'
import { isFinal } from '../model/views.ts'
import type { Archive, ScannedRow } from '../postgres/archive.ts'
import type { StoreFault } from '../redis/errors.ts'
import {
  deleteOutdatedCopy,
  type Disposition,
  replaceTransaction,
  reviewTransaction,
} from '../redis/scripts/recovery.ts'
import { readFields, readLiveRecord } from '../redis/scripts/transactions.ts'
import type { Store } from '../redis/store.ts'

export interface Reconciliation {
  store: Store
  archive: Archive
  faults: ReadonlyMap<number, StoreFault>
  /** The text of every plan that either store has, by id. */
  plans: ReadonlyMap<string, string>
  /** The plans whose sleepers go back to sleep. */
  trustedPlanIds: ReadonlySet<string>
}

const maxBytesPerRead = 8 * 2 ** 20
const comparedFields = ['status', 'sequenceOfUpdate', 'evictedSequence', 'cancelRequested', 'parent', 'plan']
/** They describe the state of a Redis that no longer exists. */
const obsoleteFields = ['watchers', 'externalDigest', 'evictedSequence', 'residentBytes', 'permit']
const lostResultNote = JSON.stringify('Its result was lost with a restored backup of Postgres')

async function readComparedFields(store: Store, txId: string): Promise<Fields | undefined> {
  return (await readFields(store, txId, comparedFields))?.fields
}

async function* readSnapshots(archive: Archive, txIds: readonly string[]): AsyncGenerator<Fields[]> {
  const remainingIds = new Set(txIds)
  for (let page; (page = await archive.readRecords([...remainingIds], maxBytesPerRead)).length > 0; yield page) {
    for (const snapshot of page) remainingIds.delete(snapshot.get('txId')!)
  }
}

function getDisposition({ trustedPlanIds }: Reconciliation, status: string, plan: string | undefined): Disposition {
  if (isFinal(status)) return 'finished'
  return status === 'sleeping' && trustedPlanIds.has(plan!) ? 'asleep' : 'stuck'
}

function replaceRecord(store: Store, record: Fields, disposition: Disposition, isLoss: boolean): Promise<void> {
  for (const name of obsoleteFields) record.delete(name)
  return replaceTransaction(store, record, disposition, isLoss)
}

/** An older Redis may have taken writes since, so a final status in the archive counts whatever the sequences are. */
function isRowNewer(row: ScannedRow, live: Fields): boolean {
  const isReopenedChild = row.status === 'success' && live.has('parent') && live.has('cancelRequested')
  if (isFinal(row.status) && !isFinal(live.get('status')!) && !isReopenedChild) return true
  return row.sequence > Number(live.get('evictedSequence') ?? live.get('sequenceOfUpdate'))
}

/** Writes into Redis each row with work left that Redis lacks or has an older copy of. */
export async function reconcileRows(reconciliation: Reconciliation, rows: readonly ScannedRow[]): Promise<void> {
  const { store, archive, faults } = reconciliation
  const replacedIds: string[] = []
  await Promise.all(
    rows.map(async (row) => {
      const fault = faults.get(getTxShard(row.txId))
      const live = fault && (await readComparedFields(store, row.txId))
      if (!fault || (live && (fault === 'postgresOlder' || !isRowNewer(row, live)))) return
      if (row.hasWorkLeft) replacedIds.push(row.txId)
      else if (live) await deleteOutdatedCopy(store, row.txId, row.status)
    }),
  )
  for await (const snapshots of readSnapshots(archive, replacedIds)) {
    await Promise.all(
      snapshots.map((snapshot) => {
        const status = snapshot.get('status')!
        // The newer Redis has evicted it, so it finished after the backup and must not run again.
        const isLoss = faults.get(getTxShard(snapshot.get('txId')!)) === 'postgresOlder' && !isFinal(status)
        const disposition = isLoss ? 'lost' : getDisposition(reconciliation, status, snapshot.get('plan'))
        return replaceRecord(store, snapshot, disposition, isLoss)
      }),
    )
  }
}

/** Redis is older: any of its unfinished transactions may have run further, without reaching the archive. */
export async function reviewOlderRedis(reconciliation: Reconciliation, txIds: readonly string[]): Promise<void> {
  const { store, archive } = reconciliation
  const review = async (txId: string, live: Fields, plan = live.get('plan')): Promise<void> => {
    const status = live.get('status')!
    if (!isFinal(status) && status !== 'stuck')
      await reviewTransaction(store, txId, getDisposition(reconciliation, status, plan))
  }
  const offloaded = new Map<string, Fields>()
  await Promise.all(
    txIds.map(async (txId) => {
      const live = await readComparedFields(store, txId)
      if (live?.has('evictedSequence') && reconciliation.trustedPlanIds.size > 0) offloaded.set(txId, live)
      else if (live) await review(txId, live)
    }),
  )
  for await (const snapshots of readSnapshots(archive, [...offloaded.keys()])) {
    await Promise.all(
      snapshots.map((each) => review(each.get('txId')!, offloaded.get(each.get('txId')!)!, each.get('plan'))),
    )
  }
}

/** The record of an offloaded transaction that the archive has no copy of: enough to show it and to abort it. */
function createPlaceholder({ plans }: Reconciliation, txId: string, live: Fields): Fields {
  const pipeline = live.get('transactionType')!
  const [plan] = [...plans].find(([, text]) => decodePlan(text).has(pipeline))!
  const startTime = String(getStartTime(txId))
  return new Map(Object.entries({ txId, plan, startTime, nodeGroup: 'master', transactionInput: 'null' }))
}

/** Rebuilds an offloaded transaction whose snapshot the archive lacks, from an older snapshot if there is one. */
async function recoverOffloaded(reconciliation: Reconciliation, txId: string): Promise<void> {
  const { store, archive } = reconciliation
  const live = (await readLiveRecord(store, txId))!.fields
  const [older] = await archive.readRecords([txId], Infinity)
  const isResident = createResidentTest(older ?? live)
  const base = older ? [...older].filter(([name]) => !isResident(name)) : createPlaceholder(reconciliation, txId, live)
  const record: Fields = new Map([...base, ...live])
  if (!isFinal(live.get('status')!)) return replaceRecord(store, record, older ? 'stuck' : 'lost', true)
  if (!record.has('completionTime')) {
    // Delivering it would report a result without its data.
    for (const name of ['webhook_phase', 'hook_phase', 'webhook']) record.delete(name)
    if (record.has('webhook_status')) record.set('webhook_status', 'failed')
    record.set('completionTime', String(store.clock.now())).set('completionNote', lostResultNote).set('isLost', '1')
  }
  return replaceRecord(store, record, 'finished', true)
}

/** Postgres is older: Redis is right about everything that it has, and saves it again. */
export async function reviewOlderPostgres(reconciliation: Reconciliation, txIds: readonly string[]): Promise<void> {
  const { store, archive } = reconciliation
  const archivedSequences = await archive.readSequences(txIds)
  await Promise.all(
    txIds.map(async (txId) => {
      const evictedSequence = (await readComparedFields(store, txId))?.get('evictedSequence')
      if (!evictedSequence) await reviewTransaction(store, txId, 'resave')
      else if ((archivedSequences.get(txId) ?? 0) < Number(evictedSequence))
        await recoverOffloaded(reconciliation, txId)
    }),
  )
}
