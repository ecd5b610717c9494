import { setTimeout as sleep } from 'node:timers/promises'
import { TxyardError } from '../../model/errors.ts'
import type { Store } from '../../redis/store.ts'
import { sources } from './sources.generated.ts'

export type MigrationPhase = 'draining' | 'migrating' | 'done'

const stepTimeoutMs = 10_000
const drainPollMs = 20

function createShardCountError({ shards }: Store): TxyardError {
  return new TxyardError(
    'misconfigured',
    `Redis was not set up with the ${shards} shards that this function is configured with`,
  )
}

/** Runs one bounded step of a shard's migration. A shard of any other format is `done`. */
export async function runMigrationStep(
  store: Store,
  shard: number,
  settings: ReadonlyMap<string, string | number>,
): Promise<MigrationPhase> {
  const args = [`${store.getShardPrefix(shard)}meta`, store.shards, ...[...settings].flat()]
  const phase = await store.connection.send((client) => client.eval(sources.redis, 1, ...args), stepTimeoutMs)
  if (phase === 'shards') throw createShardCountError(store)
  return phase as MigrationPhase
}

/** Call it before migrating Postgres, so that a deploy with another shard count leaves format 1 working. */
export async function assertShardCount(store: Store): Promise<void> {
  const key = `${store.getShardPrefix(0)}meta`
  const [format, count] = await store.connection.send((client) => client.hmget(key, 'format', 'shards'), stepTimeoutMs)
  if (format === '1' && Number(count) !== store.shards) throw createShardCountError(store)
}

/** Migrates every shard of format 1, and resolves to whether there was any. `settings` are those of the new app. */
export async function migrateRedis(store: Store, settings: ReadonlyMap<string, string | number>): Promise<boolean> {
  let hasMigrated = false
  const migrateShard = async (shard: number): Promise<void> => {
    for (let phase; (phase = await runMigrationStep(store, shard, settings)) !== 'done'; hasMigrated = true) {
      if (phase === 'draining') await sleep(drainPollMs)
    }
  }
  await Promise.all(store.listShards().map(migrateShard))
  return hasMigrated
}
