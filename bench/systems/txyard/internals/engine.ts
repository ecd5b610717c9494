// The operations of the engine that `connect()` does not expose.
import { createKeyRecord } from '../../../../dist/functions/http/keys.js'
import { readEngineOptions } from '../../../../dist/shared/config/environment.js'
import type { Status } from '../../../../dist/shared/index.js'
import { advanceClock } from '../../../../dist/shared/operations/clock.js'
import { Engine } from '../../../../dist/shared/operations/engine.js'
import { saveKey } from '../../../../dist/shared/operations/keys.js'
import { readAllShardStats } from '../../../../dist/shared/operations/stats.js'
import { sumValues } from '../../../harness/statistics.ts'

export { generateKey } from '../../../../dist/functions/http/keys.js'
export type { Engine }

/** Reads the configuration once, and resolves to a function that creates an engine with its own connections. */
export async function createEngineFactory(...args: Parameters<typeof readEngineOptions>): Promise<() => Engine> {
  const options = await readEngineOptions(...args)
  return () => new Engine(options)
}

export function saveClientKey(engine: Engine, key: string, owner: string): Promise<void> {
  return saveKey(engine, createKeyRecord(key, owner, 'bench'))
}

/** Makes one script call per shard. `stats()` also reads an hour of history, which is too much work to poll. */
export async function countTransactions(engine: Engine, ...statuses: Status[]): Promise<number> {
  const shards = await readAllShardStats(engine)
  return sumValues(shards.flatMap(({ counts }) => statuses.map((status) => counts[status] ?? 0)))
}

export async function readArchiveLagMs(engine: Engine): Promise<number> {
  return Math.max(...(await readAllShardStats(engine)).map(({ archiveLagMs }) => archiveLagMs))
}

/** Returns the engine's time in milliseconds since the epoch, including any offset from `advanceClockTo`. */
export function getEngineTime(engine: Engine): number {
  return engine.store.clock.now()
}

export function advanceClockTo(engine: Engine, time: number): Promise<void> {
  return advanceClock(engine, time - getEngineTime(engine))
}
