import type { ExpiredRow } from '../postgres/archive.ts'
import { beginPrune } from '../redis/scripts/archive.ts'
import { readFields } from '../redis/scripts/transactions.ts'
import type { Engine } from './engine.ts'

const pageSize = 2000

/**
 * Deletes from the archive what finished before `beforeTime`, until that is done or `shouldStop`. Redis first refuses to
 * restore any of it, and a family with a member in Redis is left for a later run, so nothing deleted is saved again.
 */
export async function pruneArchive(
  engine: Engine,
  beforeTime: number,
  shouldStop = (): boolean => false,
): Promise<void> {
  const { store } = engine
  const archive = await engine.archive()
  await Promise.all(store.listShards().map((shard) => beginPrune(store, shard, beforeTime)))
  for (
    let lastKept: ExpiredRow | undefined, rows;
    !shouldStop() && (rows = await archive.listExpired(beforeTime, lastKept, pageSize)).length > 0;
  ) {
    const inRedis = await Promise.all(rows.map(({ txId }) => readFields(store, txId, ['status'])))
    const keptRows = rows.filter((_, index) => inRedis[index])
    const keptRootIds = new Set(keptRows.map(({ rootId }) => rootId))
    await archive.deleteTransactions(
      rows.filter(({ rootId }) => !keptRootIds.has(rootId)).map(({ txId }) => txId),
      beforeTime,
    )
    lastKept = keptRows.at(-1) ?? lastKept
  }
  while (!shouldStop() && (await archive.pruneUnhandledEvents(beforeTime, pageSize)) > 0);
}
