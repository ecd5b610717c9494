// Measures the migration from format 1 on one Redis and one Postgres server, both of which sync every write to disk.
//   node bench/migration.ts [--sleepers 1000000] [--shards 1]
import { readFileSync } from 'node:fs'
import { loadavg } from 'node:os'
import { setTimeout as sleep } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import { Redis } from 'ioredis'
import pg from 'pg'
import { defineApp, definePipeline, defineStep } from '../shared/index.ts'
import { createOperations } from '../shared/operations/api.ts'
import { Engine } from '../shared/operations/engine.ts'
import { install } from '../shared/operations/install.ts'
import { openArchive } from '../shared/postgres/open-archive.ts'
import { FormatError } from '../shared/redis/errors.ts'
import { startPostgres, startRedis } from '../test/support/launch.ts'

const { values } = parseArgs({
  options: { sleepers: { type: 'string', default: '1000000' }, shards: { type: 'string', default: '1' } },
})
const [sleeperCount, shardCount] = [Number(values.sleepers), Number(values.shards)]
if (![sleeperCount, shardCount].every((count) => Number.isInteger(count) && count > 0)) {
  throw new Error(`--sleepers and --shards must be positive integers, not ${values.sleepers} and ${values.shards}`)
}

const namespace = 'bench'
const sleepersPerCall = 10_000
/** Varies every digit of a txId's random part. Lua hashes only some characters, so sequential ids would collide. */
const idMultiplier = 506_952_113
const writeIntervalMs = 10
const fixtureUrl = new URL('../test/integration/formats/format-1.json', import.meta.url)
const fixture = JSON.parse(readFileSync(fixtureUrl, 'utf8').replaceAll('NAMESPACE', namespace)) as {
  redis: string[][]
  schema: string
  rows: Record<string, { tx_id: string; external_id: string }[]>
}

/** Copies an offloaded sleeper, with its entries in the indexes of timers, externalIds and references. */
const generateScript = `
  local prefix, count = string.sub(KEYS[1], 1, -5) .. '1:', 0
  for index = tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4]) do
    local word = string.format('%08x', index * ${idMultiplier} % 2 ^ 32)
    local txId = string.format('tx-1a2d70ca7283ae%02x%s', ARGV[1], string.rep(word, 3))
    redis.call('HSET', prefix .. txId, unpack(ARGV, 6))
    redis.call('ZADD', prefix .. 'retry_wakeTime', ARGV[5] + index, txId)
    redis.call('HSET', prefix .. 'externalIds', string.sub(redis.sha1hex(txId), 1, 32), txId)
    redis.call('HSET', prefix .. 'references', string.sub(redis.sha1hex(txId), 9), txId)
    count = count + 1
  end
  redis.call('HINCRBY', prefix .. 'counts', 'sleeping', count)`

/** A write that is fenced like the scripts of format 1. */
const formatOneWriteScript = `return redis.call('HGET', KEYS[1], 'format') == '1' and redis.call('HINCRBY', KEYS[1], 'writes', 1)`

async function generateSleepers(engine: Engine, redis: Redis, databaseUrl: string): Promise<void> {
  const [table, rows] = Object.entries(fixture.rows)[0]!
  const template = rows.find((row) => row.external_id === 'deep timer')!
  const getFields = (suffix: string): string[] => fixture.redis.find(([, key]) => key!.endsWith(suffix))!.slice(2)
  for (const shard of engine.store.listShards()) {
    const meta = `${engine.store.getShardPrefix(shard)}meta`
    await redis.hset(meta, ...getFields(':meta'), 'shards', shardCount, 'clockOffset', 0)
    for (let first = shard; first < sleeperCount; first += sleepersPerCall * shardCount) {
      const last = Math.min(first + sleepersPerCall * shardCount, sleeperCount) - 1
      const wakeTime = Date.now() + 86_400_000
      await redis.eval(generateScript, 1, meta, shard, first, last, shardCount, wakeTime, ...getFields(template.tx_id))
    }
  }
  const database = new pg.Client(databaseUrl)
  await database.connect()
  await database.query(fixture.schema)
  await database.query(
    `INSERT INTO ${table} (tx_id, external_id, sequence, is_root, owner, transaction_type, status, record)
     SELECT 'tx-1a2d70ca7283ae' || lpad(to_hex(index % $2), 2, '0') ||
         repeat(lpad(to_hex(index::bigint * ${idMultiplier} % 4294967296), 8, '0'), 3),
       index,
       sequence, is_root, owner, transaction_type, status, rtrim(record)
     FROM json_populate_record(NULL::${table}, $1), generate_series(0, $3::integer - 1) index`,
    [JSON.stringify(template), shardCount, sleeperCount],
  )
  // Otherwise autovacuum would run during the measurement.
  await database.query(`VACUUM ANALYZE ${table}`)
  await database.query('CHECKPOINT')
  await database.end()
}

/** Writes as format 1 until that is fenced, and then as format 2. Resolves to the longest time between two writes. */
async function measureWriteGapMs(engine: Engine, redis: Redis, isInstalled: () => boolean): Promise<number> {
  const operations = createOperations({ get: () => engine, close: async () => {} })
  async function tryWrite(): Promise<boolean> {
    if (await redis.eval(formatOneWriteScript, 1, `${engine.store.getShardPrefix(0)}meta`)) return true
    try {
      await operations.start({ owner: 'writer', transactionType: 'echo', data: {} })
      return true
    } catch (error) {
      if (error instanceof FormatError) return false
      throw error
    }
  }
  let [maxGapMs, writtenAt] = [0, performance.now()]
  for (let isLast = false; !isLast; await sleep(writeIntervalMs)) {
    isLast = isInstalled()
    if (!(await tryWrite())) continue
    maxGapMs = Math.max(maxGapMs, performance.now() - writtenAt)
    writtenAt = performance.now()
  }
  return maxGapMs
}

async function readLongestScriptMs(redis: Redis): Promise<number> {
  const entries = (await redis.slowlog('GET', -1)) as [id: number, time: number, micros: number][]
  return Math.max(0, ...entries.map(([, , micros]) => micros / 1000))
}

await using cleanup = new AsyncDisposableStack()
// A rewrite of the append-only file, which the generated data would trigger, is no part of the migration.
const config = { 'auto-aof-rewrite-percentage': 0, 'slowlog-log-slower-than': 1000, 'slowlog-max-len': 100_000 }
const server = cleanup.adopt(await startRedis({ primaries: 0, shards: shardCount, durable: true, config }), (each) =>
  each.stop(),
)
const postgres = cleanup.adopt(await startPostgres({ real: true, durable: true }), (each) => each.stop())
const redis = cleanup.adopt(new Redis(server.url), (each) => each.disconnect())
const echo = defineStep({ type: 'echo', invoke: (step) => step.succeeded() })
const createEngine = (): Engine =>
  cleanup.adopt(
    new Engine({
      redis: { ...server.createOptions(), namespace },
      app: async () => defineApp({ pipelines: [definePipeline({ name: 'echo', steps: [echo] })] }),
      archive: async () => openArchive({ url: postgres.url, namespace }),
      invokeWorker: async () => {},
      webhookSecrets: async () => [],
      allowedWebhookHosts: [],
      maxRunners: 1,
      memoryBytes: 2 ** 30,
      log: console,
    }),
    (each) => each.close(),
  )
const [installer, writer] = [createEngine(), createEngine()]

await generateSleepers(installer, redis, postgres.url)
await redis.slowlog('RESET')
let totalMs: number | undefined
const startedAt = performance.now()
const [writeGapMs] = await Promise.all([
  measureWriteGapMs(writer, redis, () => totalMs !== undefined),
  install(installer, 'format-2').finally(() => (totalMs = performance.now() - startedAt)),
])
const longestScriptMs = await readLongestScriptMs(redis)

let migratedCount = 0
for (const shard of installer.store.listShards()) {
  migratedCount += Number(await redis.hget(installer.store.getKey(shard, 'usage'), 'unfinished acme'))
}
if (migratedCount !== sleeperCount) throw new Error(`Migrated ${migratedCount} of ${sleeperCount} sleepers`)
console.log(`Sleepers             ${sleeperCount}`)
console.log(`Shards               ${shardCount}`)
console.log(`Total time           ${(totalMs! / 1000).toFixed(2)} s`)
console.log(`Writes refused for   ${(writeGapMs / 1000).toFixed(2)} s`)
console.log(`Longest script call  ${longestScriptMs.toFixed(1)} ms`)
console.log(`Load average         ${loadavg()[0]!.toFixed(2)}`)
