import { TxyardError } from '../model/errors.ts'
import { NotInstalledError, StoreFaultError } from '../redis/errors.ts'
import { installManifest, pingShard, readInfo } from '../redis/scripts/admin.ts'
import type { Engine } from './engine.ts'
import { buildManifest } from './manifest.ts'
import { verifyStores } from './store-check.ts'

export async function assertNoEviction({ store }: Engine): Promise<void> {
  for (const { maxmemory, maxmemory_policy: policy } of await readInfo(store, 'memory')) {
    if (policy !== 'noeviction' && maxmemory !== '0') {
      const message = `Redis may evict txyard's keys: its maxmemory-policy is ${policy}, and must be noeviction`
      throw new TxyardError('misconfigured', message)
    }
  }
}

/** The shards on which nothing is installed. */
export async function listEmptyShards({ store }: Engine): Promise<number[]> {
  const emptyShards: number[] = []
  for (const shard of store.listShards()) {
    try {
      await pingShard(store, shard)
    } catch (error) {
      if (error instanceof NotInstalledError) emptyShards.push(shard)
      else if (!(error instanceof StoreFaultError)) throw error
    }
  }
  return emptyShards
}

/** Migrates both stores, installs the app on every shard, and compares the stores. New starts use it from then on. */
export async function install(engine: Engine, release: string): Promise<void> {
  const { store } = engine
  const [app, archive] = await Promise.all([engine.app(), engine.archive()])
  await assertNoEviction(engine)
  const { settings, plans } = await buildManifest(engine, app, release)
  const { assertShardCount, migrateRedis } = await import('../migrations/format-1/redis.ts')
  await assertShardCount(store)
  // This also migrates Postgres. It comes first, so that Redis is not fenced while Postgres is unreachable.
  await archive.savePlans(plans)
  const hasMigrated = await migrateRedis(store, settings)
  const emptyShards = await listEmptyShards(engine)
  if (emptyShards.length > 0 && !(await archive.isEmpty())) {
    const message =
      `Redis is empty on shard ${emptyShards.join(', ')} but the archive has transactions, so an externalId could start ` +
      'a second one: use the Redis that belongs to this archive, or run `txyard restore`'
    throw new TxyardError('misconfigured', message)
  }
  for (const shard of store.listShards()) {
    const shardSettings = new Map(settings)
    if (emptyShards.includes(shard)) {
      // Retention may have emptied an archive that has counted saves.
      const { committedCount, highestNumber } = await archive.readSaveCounters(shard)
      shardSettings.set('confirmedSaves', committedCount).set('issuedSaves', highestNumber)
    }
    await installManifest(store, shard, { settings: shardSettings, plans })
  }
  await Promise.all(store.listShards().map((shard) => verifyStores(engine, shard)))
  // The sweeper requeues what the migration left for it. The next tick retries an invocation that fails.
  if (hasMigrated)
    await Promise.allSettled(store.listShards().map((shard) => engine.options.invokeWorker({ pool: 'sweeper', shard })))
}
