import { advanceShardClock } from '../redis/scripts/admin.ts'
import type { Engine } from './engine.ts'
import { readAllShardStats } from './stats.ts'

/** Moves engine time forward on every shard. For tests: a running sweeper sees it at once, and otherwise a tick does. */
export async function advanceClock({ store }: Engine, ms: number): Promise<void> {
  await Promise.all(store.listShards().map((shard) => advanceShardClock(store, shard, ms)))
}

/** Whether anything is queued, running or due, and when a timer, a throttle or a retry is next due. */
export async function readPendingWork(
  engine: Engine,
): Promise<{ busy: boolean; nextDue: number | undefined; now: number }> {
  const shards = await readAllShardStats(engine)
  const times = shards.flatMap(({ nextDue }) => nextDue ?? [])
  return {
    busy: shards.some(({ busy }) => busy),
    nextDue: times.length > 0 ? Math.min(...times) : undefined,
    now: engine.store.clock.now(),
  }
}
