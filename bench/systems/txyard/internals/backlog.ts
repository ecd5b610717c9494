// Reads the archiver's queues directly: `stats()` omits archive writes in flight and pending evictions.
import type { Redis } from 'ioredis'
import { sumValues } from '../../../harness/statistics.ts'
import type { Engine } from './engine.ts'

async function countMembers({ store }: Engine, redis: Redis, names: string[]): Promise<number> {
  const keys = store.listShards().flatMap((shard) => names.map((name) => store.getKey(shard, name)))
  return sumValues(await Promise.all(keys.map((key) => redis.zcard(key))))
}

/** Resolves to 0 only when Postgres has every row that is queued for the archive. */
export function countUnarchived(engine: Engine, redis: Redis): Promise<number> {
  return countMembers(engine, redis, ['snapshots', 'batches'])
}

/** Resolves to 0 only when every finished, archived transaction has been evicted from Redis. */
export function countUnevicted(engine: Engine, redis: Redis): Promise<number> {
  return countMembers(engine, redis, ['evictions'])
}
