import { createServer } from 'node:http'
import { expect, onTestFinished, test } from 'vitest'
import { runMigrationStep } from '../../../shared/migrations/format-1/redis.ts'
import { defineApp } from '../../../shared/index.ts'
import { buildManifest } from '../../../shared/operations/manifest.ts'
import { getTables } from '../../../shared/postgres/tables.ts'
import { inspectStores } from '../../../shared/recovery/invariants.ts'
import { startServer } from '../../e2e/deployed/listen.ts'
import { startTestEngine } from '../../support/engine.ts'
import { createTestRedisOptions, startRedis, waitUntil } from '../../support/servers.ts'
import { runRedisCommands } from '../recovery/data-loss.ts'
import { createFixtureApp } from './app.ts'
import { loadFixture, readFixture, runSql } from './fixture.ts'

const sleeperId = 'tx-1a2d70ca72229a000a8d97665cc63174824b7577'
const runningId = 'tx-1a2d7e862528f70098cf6485a591dce95472d605'
const undeliveredId = 'tx-1a2d7e861e781c0124ec08c76c7f3ca27d17397f'
const eventIdCount = 2500
const withoutWorkers = { shouldInvoke: () => false }

/** Loads the format 1 fixture without installing an app, and gives one sleeper enough event ids for several steps. */
async function loadUnmigrated(redisOptions = createTestRedisOptions()) {
  const redis = await loadFixture(readFixture(1), redisOptions, '127.0.0.1:1')
  const otherClient = await startTestEngine(createFixtureApp(false), withoutWorkers)
  const engine = otherClient.createEngine(defineApp(createFixtureApp(false)), { redis })
  const { settings } = await buildManifest(engine, await engine.app(), 'next')
  const prefix = engine.store.getShardPrefix(0)
  const runCommand = (...args) => runRedisCommands({ engine }, (client) => client.call(...args))
  const eventFields = Array.from({ length: eventIdCount }, (_, index) => `switchEvent:other event-${index}`)
  await runCommand('HSET', `${prefix}1:${sleeperId}`, ...eventFields.flatMap((field) => [field, 1]))
  await runCommand('HINCRBY', `${prefix}1:${sleeperId}`, 'size', eventFields.join('').length)
  return { redis, engine, prefix, runCommand, runStep: () => runMigrationStep(engine.store, 0, settings) }
}

test('the migration resumes after a crash at any step, even on another primary', async () => {
  // A scan of the shared Redis would take a step for each page of other tests' keys.
  const server = await startRedis({ primaries: 0 })
  onTestFinished(() => server.stop())
  let stepCount = 0
  for (let phase; phase !== 'done'; stepCount++) {
    const { redis, prefix, runCommand, runStep } = await loadUnmigrated(server.createOptions())
    for (let index = 0; index <= stepCount; index++) phase = await runStep()
    if (phase === 'migrating' && stepCount % 2)
      await runCommand('HSET', `${prefix}meta`, 'migrationCursor', 2 ** 20 - 1, 'migrationReplicationId', 'old-primary')

    const client = await startTestEngine(createFixtureApp(false), { redis, ...withoutWorkers })
    expect((await inspectStores(client.engine, { isQuiet: true })).faults).toEqual([])
    expect((await client.stats()).counts).toMatchObject({ queued: 1, running: 1, sleeping: 6, stuck: 1 })
    expect(await runCommand('KEYS', `${redis.namespace}:*:1:*`)).toEqual([])
    for (const eventId of ['seen', 'event-0', `event-${eventIdCount - 1}`]) {
      expect(await client.setSwitch(sleeperId, 'other', 2, { eventId })).toMatchObject({ changed: false })
    }
    expect(await client.setSwitch(sleeperId, 'other', 2, { eventId: 'new' })).toMatchObject({ changed: true })
    await runCommand('FLUSHALL')
  }
  expect(stepCount).toBeGreaterThan(2)
})

test('runners of format 1 are drained, and both releases are refused from the first key that moves', async () => {
  const { engine, prefix, runCommand, runStep } = await loadUnmigrated()
  // Every script of format 1 refuses a shard whose `format` is not 1.
  const readFormat = () => runCommand('HGET', `${prefix}meta`, 'format')
  await runCommand('ZADD', `${prefix}1:leases`, Date.now() + 60_000, 'old-runner')
  expect(await runStep()).toBe('draining')
  expect(await readFormat()).toBe('1')
  expect(await runCommand('HGET', `${prefix}meta`, 'maxRunners')).toBe('0')

  await runCommand('ZREM', `${prefix}1:leases`, 'old-runner')
  while ((await runStep()) === 'migrating') {
    expect(await readFormat()).toBe('1-to-2')
    await expect(engine.store.call('admin/ping', 0)).rejects.toMatchObject({ storedFormat: '1-to-2' })
  }
  expect(await readFormat()).toBe('2')
})

test('a runner that does not exit delays the migration only until the drain deadline', async () => {
  const { prefix, runCommand, runStep } = await loadUnmigrated()
  await runCommand('ZADD', `${prefix}1:leases`, Date.now() + 60_000, 'old-runner')
  expect(await runStep()).toBe('draining')
  await runCommand('HSET', `${prefix}meta`, 'drainDeadline', 0)
  expect(await runStep()).toBe('migrating')
})

test('with another number of shards, neither store is migrated', async () => {
  const { redis, prefix, runCommand } = await loadUnmigrated()
  await expect(startTestEngine(createFixtureApp(false), { redis: { ...redis, shards: 3 } })).rejects.toThrow('3 shards')
  expect(await runCommand('HGET', `${prefix}meta`, 'format')).toBe('1')
  expect((await runSql(`SELECT format FROM ${getTables(redis.namespace).version}`)).rows).toEqual([{ format: 1 }])
})

test('the statements of format 1 fail on the migrated tables', async () => {
  const { redis } = await loadUnmigrated()
  await startTestEngine(createFixtureApp(false), { redis, ...withoutWorkers })
  const { schema } = getTables(redis.namespace)
  for (const table of ['transactions_v1', 'plans_v1', 'keys_v1']) {
    await expect(runSql(`TABLE ${schema}.${table}`)).rejects.toMatchObject({ code: '42P01' })
  }
})

test('txIds, idempotency keys and webhook ids are those that format 1 used', async () => {
  const webhookIds = []
  const idempotencyKeys = []
  const receiver = await startServer(
    createServer((request, response) => response.end(void webhookIds.push(request.headers['webhook-id']))),
  )
  onTestFinished(() => receiver.close())
  const redis = await loadFixture(readFixture(1), createTestRedisOptions(), new URL(receiver.url).host)
  const client = await startTestEngine(createFixtureApp(false, [], idempotencyKeys), { redis })
  expect(await client.startTransaction('hangs', {}, { externalId: 'running' })).toBe(runningId)
  await client.advanceClock('2d')
  expect(await client.waitForFinalStatus(runningId)).toBe('success')
  expect(idempotencyKeys).toEqual(['0fddecc8fc580820634e4ad4b23f3db3'])
  await waitUntil('the webhook is delivered', () => webhookIds.length > 0)
  expect(new Set(webhookIds)).toEqual(new Set([`msg_${undeliveredId.slice(3)}_complete`]))
})
