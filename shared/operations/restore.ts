import { UnavailableError } from '../model/errors.ts'
import { getTxShard } from '../model/ids.ts'
import type { Caller } from '../model/requests.ts'
import { beginRestore, restoreSnapshot } from '../redis/scripts/archive.ts'
import type { Absence } from '../redis/scripts/transactions.ts'
import type { Store } from '../redis/store.ts'
import { createByteLimitError, createNotFoundError, requireShard } from './access.ts'
import type { Engine } from './engine.ts'
import { verifyStores } from './store-check.ts'

const maxAttempts = 5
const maxBytesPerRead = 8 * 2 ** 20

/**
 * Restores an offloaded or evicted transaction, unless it moves meanwhile. Resolves to false if it does not exist, or
 * is not the `caller`'s.
 */
export async function restoreFromArchive(engine: Engine, txId: string, caller: Caller = {}): Promise<boolean> {
  const { status, token } = await beginRestore(engine.store, txId, caller)
  if (status === 'resident') return true
  const [snapshot] = await (await engine.archive()).readRecords([txId], Infinity)
  if (snapshot && caller.owner !== undefined && caller.owner !== snapshot.get('owner')) return false
  const isLost = token !== undefined && snapshot?.has('completionTime') === false
  const result = snapshot && !isLost && (await restoreSnapshot(engine.store, snapshot, token, caller))
  if (result === 'tooManyBytes') throw createByteLimitError(`The owner of ${txId}`)
  if (result === 'restored' || result === 'expired') return result === 'restored'
  await verifyStores(engine, getTxShard(txId))
  if (isLost) throw new UnavailableError(`Redis has lost the unfinished transaction ${txId}; run \`txyard restore\``)
  return snapshot !== undefined
}

/** Restores offloaded transactions in bulk, for the archiver. */
export async function restoreOffloaded(engine: Engine, store: Store, txIds: readonly string[]): Promise<void> {
  const archive = await engine.archive()
  const remainingIds = new Set(txIds)
  const staleIds: string[] = []
  for (let snapshots; (snapshots = await archive.readRecords([...remainingIds], maxBytesPerRead)).length > 0;) {
    await Promise.all(
      snapshots.map(async (snapshot) => {
        const txId = snapshot.get('txId')!
        remainingIds.delete(txId)
        if ((await restoreSnapshot(store, snapshot, undefined)) === 'stale') staleIds.push(txId)
      }),
    )
  }
  // Either it is no longer offloaded, which ends its task, or Postgres lacks the sequence at which it was offloaded.
  for (const txId of [...remainingIds, ...staleIds]) {
    if ((await beginRestore(store, txId)).status !== 'offloaded') continue
    await verifyStores(engine, getTxShard(txId))
    if (remainingIds.has(txId)) throw new Error(`The archive lacks the offloaded transaction ${txId}`)
  }
}

/** Runs a script on a transaction, and restores it from the archive for as long as the script reports it missing. */
export async function runWithRestore<Result extends { status: string }>(
  engine: Engine,
  txId: string,
  caller: Caller,
  runScript: () => Promise<Result>,
): Promise<Exclude<Result, Absence>> {
  const shard = requireShard(engine, txId)
  for (let attempt = 0; attempt < maxAttempts; attempt++) {
    const result = await runScript()
    if (result.status === 'notFound') throw createNotFoundError()
    if (result.status === 'unverified') await verifyStores(engine, shard)
    else if (result.status !== 'missing') return result as Exclude<Result, Absence>
    else if (!(await restoreFromArchive(engine, txId, caller))) throw createNotFoundError()
  }
  throw new UnavailableError(`The transaction ${txId} moved to the archive again after each of ${maxAttempts} restores`)
}
