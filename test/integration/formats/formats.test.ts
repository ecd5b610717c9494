import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import { expect, onTestFinished, test } from 'vitest'
import { getTables } from '../../../shared/postgres/tables.ts'
import { deliverEvent } from '../../../shared/operations/events.ts'
import { install } from '../../../shared/operations/install.ts'
import { findKey } from '../../../shared/operations/keys.ts'
import { inspectStores } from '../../../shared/recovery/invariants.ts'
import { restoreStores } from '../../../shared/recovery/restore.ts'
import { getShardTag } from '../../../shared/model/ids.ts'
import { startServer } from '../../e2e/deployed/listen.ts'
import { startTestEngine } from '../../support/engine.ts'
import { runRedisCommands } from '../recovery/data-loss.ts'
import { createTestRedisOptions, waitUntil } from '../../support/servers.ts'
import { edgeCaseData, createFixtureApp, fixtureKey } from './app.ts'
import { loadFixture, readFixture, runSql } from './fixture.ts'

test.each([1, 2])('a store of format %i opens, and its transactions finish from every status', async (format) => {
  const delivered: string[] = []
  const rollbacks: string[] = []
  const receiver = await startServer(
    createServer(async (request, response) =>
      response.end(void delivered.push((await json(request)).metadata.externalId)),
    ),
  )
  onTestFinished(() => receiver.close())
  let mayRun = false
  const redis = await loadFixture(readFixture(format), createTestRedisOptions(), new URL(receiver.url).host)
  const client = await startTestEngine(createFixtureApp(false, rollbacks), { redis, shouldInvoke: () => mayRun })
  const { transactions } = await client.list()
  const named = transactions.map(({ metadata }) => metadata).filter(({ externalId }) => externalId)
  const id = Object.fromEntries(named.map(({ externalId, txId }) => [externalId, txId]))
  expect(Object.fromEntries(named.map(({ externalId, status }) => [externalId, status]))).toEqual({
    archived: 'success',
    undelivered: 'success',
    failed: 'failed',
    aborted: 'aborted',
    cancelled: 'cancelled',
    queued: 'queued',
    running: 'running',
    stuck: 'stuck',
    sleeping: 'sleeping',
    parent: 'sleeping',
    deep: 'sleeping',
    'deep timer': 'sleeping',
  })
  expect((await inspectStores(client.engine, { isQuiet: true })).faults).toEqual([])
  expect(await findKey(client.engine, fixtureKey.hash)).toEqual(fixtureKey)
  expect(await client.startTransaction('succeeds', edgeCaseData, { externalId: 'archived' })).toBe(id.archived)
  expect((await client.status(id.archived)).data).toEqual({ ...edgeCaseData, charged: 'then' })
  expect(await client.state(id.deep)).toMatchObject({ location: 'archive', switches: { other: { value: 1 } } })
  expect(await client.setSwitch(id.deep, 'other', 2, { eventId: 'seen' })).toMatchObject({ changed: false })

  mayRun = true
  await client.advanceClock(0)
  expect((await client.result(id.queued)).data).toEqual({ go: 'held' })
  await client.advanceClock('2d')
  await deliverEvent(client.engine, 'psp', { reference: 'ref:deep', switch: 'go', value: 'now' })
  await client.resume(id.stuck)
  await client.cancel(id.sleeping)
  for (const { metadata } of (await client.list({ parent: id.parent })).transactions)
    await client.setSwitch(metadata.txId, 'go', 1)
  const getData = async (name) => (await client.result(id[name])).data
  expect(await getData('deep')).toEqual({ go: 'now' })
  expect(await getData('deep timer')).toEqual({ charged: 'then' })
  expect(await getData('stuck')).toEqual({ charged: 'then' })
  expect(await getData('running')).toEqual({ called: 'then', wokeBy: 'crash' })
  expect(await getData('parent')).toMatchObject({ results: [{ status: 'success' }, { status: 'success' }] })
  expect(await client.waitForFinalStatus(id.sleeping)).toBe('cancelled')
  expect(rollbacks).toEqual(['sleeping then'])
  await waitUntil('the result is delivered', () => delivered.includes('undelivered'))
})

test('a Redis of a newer format is refused, and left as it is', async () => {
  const client = await startTestEngine(createFixtureApp(false))
  const metas = client.engine.store
    .listShards()
    .map((shard) => `${client.redis.namespace}:{${getShardTag(shard)}}:meta`)
  await runRedisCommands(client, (redis) => Promise.all(metas.map((meta) => redis.hset(meta, 'format', 3))))
  const refusal = 'holds data of format 3, and this release of txyard reads format 2: upgrade txyard'
  await expect(client.startTransaction('succeeds')).rejects.toThrow(refusal)
  await expect(install(client.engine, 'older')).rejects.toThrow(refusal)
  await expect(restoreStores(client.engine, { deadline: Infinity })).rejects.toThrow(refusal)
  expect(await runRedisCommands(client, (redis) => redis.hget(metas[0], 'format'))).toBe('3')
})

test('an archive of a newer format is refused', async () => {
  const client = await startTestEngine(createFixtureApp(false))
  await runSql(`UPDATE ${getTables(client.redis.namespace).version} SET format = 3`)
  await expect(client.deploy(createFixtureApp(false))).rejects.toThrow(
    'The archive has format 3, and this release of txyard reads format 2',
  )
})
