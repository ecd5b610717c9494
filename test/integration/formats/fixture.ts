// Both stores as JSON. It holds plain commands and SQL, since no dump is read by both Redis 7.0 and Valkey 9.
import { readFileSync } from 'node:fs'
import pg from 'pg'
import { buildMigrationScript } from '../../../shared/postgres/migrate.ts'
import { getTables, insertTables } from '../../../shared/postgres/tables.ts'
import { Connection } from '../../../shared/redis/connection.ts'
import type { RedisOptions } from '../../../shared/redis/options.ts'
import { getShardTag } from '../../../shared/model/ids.ts'
import { getTestDatabaseUrl } from '../../support/servers.ts'

/** In a fixture these stand for the namespace and the webhook receiver of the test that opens it. */
const placeholders = { namespace: 'NAMESPACE', receiver: 'RECEIVER' }

export function readFixture(format: number) {
  return readFileSync(new URL(`format-${format}.json`, import.meta.url), 'utf8')
}

export async function runSql(text: string, values?: unknown[]) {
  const client = new pg.Client(await getTestDatabaseUrl())
  await client.connect()
  return client.query(text, values).finally(() => client.end())
}

async function buildRestoreCommand(client, key: string): Promise<string[]> {
  const type = await client.type(key)
  if (type === 'string') return ['SET', key, (await client.getBuffer(key)).toString('hex')]
  if (type === 'list') return ['RPUSH', key, ...(await client.lrange(key, 0, -1))]
  if (type === 'set') return ['SADD', key, ...(await client.smembers(key))]
  if (type === 'hash') {
    const fields = Object.entries<string>(await client.hgetall(key))
    return ['HSET', key, ...fields.filter(([name]) => !/^(swe|watchers|verifiedReplicationId)/.test(name)).flat()]
  }
  // Leases run on real time, so they are stored as expired.
  const flat: string[] = (await client.zrange(key, 0, -1, 'WITHSCORES')).toReversed()
  return ['ZADD', key, ...flat.map((each, index) => (key.endsWith(':leases') && index % 2 === 0 ? '1' : each))]
}

/** For a standalone Redis. It leaves out what expires, and the workers' liveness. */
export async function dumpFixture({ engine, redis: { namespace, shards } }, receiver: string) {
  const redis = await engine.store.connection.send(async (client) => {
    const commands: string[][] = []
    for (const key of (await client.keys(`${namespace}:*`)).toSorted()) {
      if ((await client.pttl(key)) === -1 && !/:(pool|workers):/.test(key))
        commands.push(await buildRestoreCommand(client, key))
    }
    return commands
  }, 10_000)
  const tables = getTables(namespace)
  const rows = {}
  for (const table of [tables.transactions, tables.plans, tables.keys, tables.saves, tables.unhandledEvents])
    rows[table] = (await runSql(`TABLE ${table}`)).rows
  const fixture = {
    time: engine.store.clock.now(),
    shards,
    redis,
    schema: insertTables(buildMigrationScript(tables), tables),
    rows,
  }
  return JSON.stringify(fixture)
    .replaceAll(namespace, placeholders.namespace)
    .replaceAll(receiver, placeholders.receiver)
}

/** Fills an unused namespace, whose clock then continues from the fixture's time. */
export async function loadFixture(text: string, options: RedisOptions, receiver: string): Promise<RedisOptions> {
  const { time, shards, redis, schema, rows } = JSON.parse(
    text.replaceAll(placeholders.namespace, options.namespace).replaceAll(placeholders.receiver, receiver),
  )
  const connection = new Connection(options)
  await connection.send(async (client) => {
    for (const [command, key, ...args] of redis) {
      await client.call(command, key, ...(command === 'SET' ? [Buffer.from(args[0], 'hex')] : args))
    }
    const offset = time - Date.now()
    for (let shard = 0; shard < shards; shard++) {
      await client.hset(`${options.namespace}:{${getShardTag(shard)}}:meta`, 'clockOffset', offset)
    }
  }, 10_000)
  connection.close()
  await runSql(schema)
  for (const [table, values] of Object.entries(rows)) {
    await runSql(
      `INSERT INTO ${table} OVERRIDING SYSTEM VALUE SELECT * FROM json_populate_recordset(NULL::${table}, $1)`,
      [JSON.stringify(values)],
    )
  }
  return { ...options, shards }
}
