import { compareSaveCounters, pingShard } from '../redis/scripts/admin.ts'
import type { Engine } from './engine.ts'

/**
 * Throws StoreFaultError if Redis or Postgres has lost writes of `shard` that the other has seen. Call it before acting
 * on the absence of something from Postgres.
 */
export function verifyStores(engine: Engine, shard: number): Promise<void> {
  return compareSaveCounters(engine.store, shard, async () => (await engine.archive()).readSaveCounters(shard))
}

/** Resolves if every shard has an app installed and accepts work. It needs Postgres only after a Redis restart. */
export async function checkHealth(engine: Engine): Promise<void> {
  await Promise.all(
    engine.store.listShards().map(async (shard) => {
      if (!(await pingShard(engine.store, shard)).isVerified) await verifyStores(engine, shard)
    }),
  )
}
