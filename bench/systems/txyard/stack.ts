import { Pool } from 'pg'
import { waitUntil } from '../../harness/load.ts'
import type { Processes } from '../../harness/processes.ts'
import { startPostgres, startRedis } from '../../harness/servers.ts'
import type { Stack, StackOptions } from '../../harness/types.ts'
import type { ApiMethods } from './api.ts'
import { type ClientOptions, defaultOwner } from './client.ts'
import { countArchivedRows } from './internals/archive.ts'
import { countUnarchived, countUnevicted } from './internals/backlog.ts'
import {
  countTransactions,
  createEngineFactory,
  type Engine,
  generateKey,
  readArchiveLagMs,
  saveClientKey,
} from './internals/engine.ts'
import { type LocalLambda, startLambda } from './lambda.ts'
import { ScriptLog } from './script-log.ts'

export interface TxyardStack extends Required<Stack> {
  clientOptions: ClientOptions
  engine: Engine
  database: Pool
  lambda: LocalLambda
  scriptLog: ScriptLog
  countSucceeded(): Promise<number>
  /** Waits until no transaction is queued or running. */
  waitUntilIdle(): Promise<void>
}

const drainOptions = { timeoutSeconds: 600 }

export async function startStack(
  scope: AsyncDisposableStack,
  processes: Processes,
  { transport = 'connect', delayMs, shards = 1, runners = 1, settings, env: extraEnv }: StackOptions,
): Promise<TxyardStack> {
  const [redis, databaseUrl] = await Promise.all([
    startRedis(scope, processes, delayMs),
    startPostgres(scope, processes),
  ])
  const keys = { client: generateKey(), operator: generateKey() }
  const lambda = await startLambda(scope, processes, {
    ...extraEnv,
    BENCH_SETTINGS: JSON.stringify({ evictAfter: '250ms', maxUnfinishedPerOwner: 10_000_000, ...settings }),
    TXYARD_REDIS_URL: redis.url,
    TXYARD_DATABASE_URL: databaseUrl,
    TXYARD_FUNCTION_PREFIX: 'bench',
    TXYARD_SHARDS: String(shards),
    TXYARD_MAX_RUNNERS: String(runners),
    TXYARD_LOG_LEVEL: 'warn',
    TXYARD_OPERATOR_KEY: keys.operator,
    TXYARD_OPERATOR_START: 'true',
    TXYARD_WEBHOOK_SECRET: generateKey(),
    TXYARD_ALLOWED_WEBHOOK_HOSTS: '127.0.0.1',
  })
  const { env } = lambda
  const createEngine = await createEngineFactory(env)
  const engine = createEngine()
  scope.defer(() => engine.close())
  await saveClientKey(engine, keys.client, defaultOwner)
  const database = new Pool({ connectionString: databaseUrl, max: 1 }).on('error', () => {})
  scope.defer(() => database.end())
  const api =
    transport === 'connect'
      ? undefined
      : processes.forkModule<ApiMethods>('api', new URL('api.ts', import.meta.url), env)
  const url = api && `http://127.0.0.1:${await api.callMethod('startServer', transport === 'http')}`

  const isIdle = async (): Promise<boolean> => (await countTransactions(engine, 'queued', 'running')) === 0
  const isArchived = async (): Promise<boolean> => (await countUnarchived(engine, redis.client)) === 0
  const isEvicted = async (): Promise<boolean> => (await countUnevicted(engine, redis.client)) === 0

  function waitUntilIdle(): Promise<void> {
    return waitUntil('no transaction is queued or running', isIdle, drainOptions)
  }

  async function waitUntilArchived(status: string, expectedCount: number): Promise<void> {
    await waitUntilIdle()
    await waitUntil('the archive queue is empty', isArchived, drainOptions)
    const rowCount = await countArchivedRows(database, status)
    if (rowCount !== expectedCount) {
      throw new Error(`Expected ${expectedCount} archive rows with status ${status}, found ${rowCount}`)
    }
  }

  return {
    clientOptions: { env, url, keys },
    redis,
    engine,
    database,
    lambda,
    scriptLog: new ScriptLog(redis.client),
    waitUntilIdle,
    waitUntilArchived,
    countSucceeded: () => countTransactions(engine, 'success'),
    readUsage: async () => ({ ...lambda.meter.readUsage(), ...(await api?.callMethod('readUsage')) }),
    readBacklog: async () => ({
      lagMs: await readArchiveLagMs(engine),
      unarchivedCount: await countUnarchived(engine, redis.client),
      unevictedCount: await countUnevicted(engine, redis.client),
    }),
    async drainBacklog(startedCount) {
      await waitUntilArchived('success', startedCount)
      if (!settings?.evictAfter) await waitUntil('the eviction queue is empty', isEvicted, drainOptions)
    },
  }
}
