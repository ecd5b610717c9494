import { expect, onTestFinished, test } from 'vitest'
import { UnavailableError } from '../../../shared/model/errors.ts'
import { findKey, saveKey } from '../../../shared/operations/keys.ts'
import { checkHealth } from '../../../shared/operations/store-check.ts'
import { openArchive } from '../../../shared/postgres/open-archive.ts'
import { runDoctor } from '../../../shared/recovery/doctor.ts'
import { restoreStores } from '../../../shared/recovery/restore.ts'
import { awaitGo, createPipeline, createStep } from '../../support/engine.ts'
import { createTestRedisOptions, startPostgres, startRedis, waitUntil } from '../../support/servers.ts'
import { backUpPostgres, expectConsistentStores, runRedisCommands, startStoppableEngine } from './data-loss.ts'

const noDeadline = { deadline: Infinity }
const runnerRequest = { pool: 'steps', nodeGroup: 'master', shard: 0 }

/** `payouts` has the externalId of each run of the step `pay`. */
async function startPaymentEngine(options = {}, settings = { evictAfter: 0, deepSleepAfter: 0 }) {
  const payouts = []
  const pay = createStep('pay', (s) => (payouts.push(s.externalId), s.succeeded()))
  const pipelines = [createPipeline('payout', [pay]), createPipeline('payment', [awaitGo, pay])]
  const client = await startStoppableEngine({ pipelines, settings }, options)
  return Object.assign(client, { payouts })
}

/** `saveSnapshot` writes an RDB file, and `restart` loads it. */
async function startEngineWithOwnRedis(options = {}) {
  const server = await startRedis({ primaries: 0, shards: 1 })
  onTestFinished(() => server.stop())
  const client = await startPaymentEngine({ redis: server.createOptions(), ...options })
  const runCommand = (name) => runRedisCommands(client, (redis) => redis.call(name))
  async function reloadSnapshot() {
    await server.nodes[0].kill()
    await server.nodes[0].start()
    await waitUntil('Redis has loaded its snapshot', () => runCommand('DBSIZE').catch(() => 0))
  }
  return Object.assign(client, {
    saveSnapshot: () => client.runWithoutWorkers(() => runCommand('SAVE')),
    reloadSnapshot,
    restart: () => client.runWithoutWorkers(reloadSnapshot),
  })
}

async function expectRefusal(client, cause) {
  const error = { code: 'misconfigured', message: expect.stringContaining(cause) }
  await expect(checkHealth(client.engine)).rejects.toMatchObject(error)
  await expect(client.startTransaction('payout')).rejects.toMatchObject(error)
  expect(await runDoctor(client.engine, Infinity)).toContainEqual({
    check: 'stores',
    verdict: 'fault',
    detail: error.message,
  })
}

function readStoreFault(client) {
  return runRedisCommands(client, (redis) => redis.hget(`${client.engine.store.getShardPrefix(0)}meta`, 'storeFault'))
}

async function finishPayment(client, txId) {
  await client.setSwitch(txId, 'go', true)
  await client.result(txId)
  await waitUntil('it has left Redis', async () => !(await isInRedis(client, txId)))
}

async function isInRedis(client, txId) {
  const keys = client.engine.store.listShards().map((shard) => client.engine.store.getKey(shard, txId))
  return (await Promise.all(keys.map((key) => runRedisCommands(client, (redis) => redis.exists(key))))).includes(1)
}

test('an older Redis repeats no step and no externalId, and a restore adopts what Postgres has', async () => {
  const client = await startEngineWithOwnRedis()
  const paidId = await client.startAndArchive('payment', 'paid')
  const cancelledId = await client.startAndArchive('payment', 'cancelled')
  const sleeperId = await client.startAndArchive('payment', 'sleeper')
  const queuedId = await client.runWithoutWorkers(() => client.startTransaction('payout', {}, { externalId: 'queued' }))
  await client.saveSnapshot()
  await client.engine.options.invokeWorker(runnerRequest)
  await client.waitUntilArchived(queuedId)
  await finishPayment(client, paidId)
  await client.cancel(cancelledId)
  await waitUntil('the cancelled payment has left Redis', async () => !(await isInRedis(client, cancelledId)))
  const laterId = await client.startAndArchive('payout', 'later')
  const laterSleeperId = await client.startAndArchive('payment', 'later sleeper')
  await client.restart()

  // No request has compared the stores yet, so the runner has to.
  await client.engine.options.invokeWorker(runnerRequest)
  await waitUntil('the runner has detected the fault', () => readStoreFault(client))
  await expect(client.startTransaction('payout', {}, { externalId: 'later' })).rejects.toThrow('Redis is older')
  await expect(client.setSwitch(cancelledId, 'go', true)).rejects.toThrow('Redis is older')
  await expectRefusal(client, 'Redis is older than Postgres')

  expect(await restoreStores(client.engine, noDeadline)).toMatchObject({
    shards: [{ shard: 0, fault: 'redisOlder' }],
    isComplete: true,
    counts: { stuck: 2 },
  })
  await client.setSwitch(cancelledId, 'go', true)
  expect(await client.waitForFinalStatus(cancelledId)).toBe('cancelled')
  expect(await client.waitForFinalStatus(paidId)).toBe('success')
  expect(await client.waitForFinalStatus(queuedId)).toBe('success')
  expect(await client.startTransaction('payout', {}, { externalId: 'later' })).toBe(laterId)
  for (const txId of [sleeperId, laterSleeperId]) {
    expect(await client.waitForFinalStatus(txId)).toBe('stuck')
    await client.resume(txId)
    await finishPayment(client, txId)
  }
  expect(client.payouts).toEqual(['queued', 'paid', 'later', 'sleeper', 'later sleeper'])
  await expectConsistentStores(client)
})

test('a Redis that restarts without losing a write continues', async () => {
  const client = await startEngineWithOwnRedis()
  const txId = await client.startAndArchive('payment', 'a')
  await client.saveSnapshot()
  await client.restart()
  await finishPayment(client, txId)
  expect(client.payouts).toEqual(['a'])
  expect((await restoreStores(client.engine, noDeadline)).shards).toEqual([])
})

test('an older Postgres repeats no step and no externalId, and a restore lists the losses', async () => {
  const client = await startEngineWithOwnRedis()
  const keptId = await client.startAndArchive('payout', 'kept')
  const paidId = await client.startAndArchive('payment', 'paid')
  const sleeperId = await client.startAndArchive('payment', 'sleeper')
  const restoreBackup = await client.runWithoutWorkers(() => backUpPostgres(client))
  const key = { id: 'key-1', hash: 'ab', owner: 'acme', name: 'shop', createdTime: new Date().toISOString() }
  await saveKey(client.engine, key)
  await finishPayment(client, paidId)
  await client.startAndArchive('payout', 'lost')
  const lostSleeperId = await client.startAndArchive('payment', 'lost sleeper')
  await client.runWithoutWorkers(restoreBackup)

  await expect(client.startTransaction('payout', {}, { externalId: 'lost' })).rejects.toThrow('Postgres is older')
  await expectRefusal(client, 'Postgres is older than Redis')

  const { shards, losses } = await restoreStores(client.engine, noDeadline)
  expect(shards).toEqual([{ shard: 0, fault: 'postgresOlder' }])
  expect(losses.txIds.toSorted()).toEqual([paidId, lostSleeperId])
  expect(losses.transactionCount).toBe(2)
  expect(losses.fingerprintCount).toBeGreaterThan(0)
  for (const [type, externalId] of [
    ['payout', 'lost'],
    ['payment', 'lost sleeper'],
  ]) {
    await expect(client.startTransaction(type, {}, { externalId })).rejects.toMatchObject({
      code: 'external_id_conflict',
    })
  }
  expect(await client.startTransaction('payout', {}, { externalId: 'kept' })).toBe(keptId)
  for (const txId of [paidId, lostSleeperId]) {
    await expect(client.resume(txId)).rejects.toThrow(/lost/)
    await client.abort(txId, 'Reconciled')
    expect(await client.waitForFinalStatus(txId)).toBe('aborted')
  }
  await finishPayment(client, sleeperId)
  expect(client.payouts).toEqual(['kept', 'paid', 'lost', 'sleeper'])
  expect(await findKey(client.engine, 'ab')).toEqual(key)
  expect(await (await client.engine.archive()).listKeys()).toEqual([key])
  await expectConsistentStores(client)
})

test('a restore saves again the finished transactions that an older Postgres lacks and Redis still has', async () => {
  const client = await startPaymentEngine({}, { evictAfter: '1h', deepSleepAfter: 0 })
  const archive = await client.engine.archive()
  const restoreBackup = await backUpPostgres(client)
  const { txId } = (await client.runTransaction('payout', {}, { externalId: 'a' })).metadata
  await waitUntil('it is saved', async () => !(await archive.isEmpty()))
  await client.runWithoutWorkers(restoreBackup)
  expect((await restoreStores(client.engine, noDeadline)).losses).toEqual({
    transactionCount: 0,
    txIds: [],
    fingerprintCount: 0,
  })
  await waitUntil('it is saved again', async () => !(await archive.isEmpty()))
  expect(await client.startTransaction('payout', {}, { externalId: 'a' })).toBe(txId)
  expect(client.payouts).toEqual(['a'])
})

test('a Postgres outage stops no new work, and is no store fault', async () => {
  const postgres = await startPostgres()
  onTestFinished(() => postgres.stop())
  const redis = createTestRedisOptions()
  const archive = () => openArchive({ url: postgres.url, namespace: redis.namespace })
  const client = await startPaymentEngine({ redis, archive })
  await client.startAndArchive('payout', 'before')
  await client.runWithoutWorkers(() => postgres.kill(postgres.real ? 'SIGQUIT' : 'SIGTERM'))
  const { metadata } = await client.runTransaction('payout', {}, { externalId: 'during' })
  expect(metadata.status).toBe('success')
  await checkHealth(client.engine)
  await expect(client.startTransaction('payout', {}, { externalId: 'before' })).rejects.toThrow(UnavailableError)
  await waitUntil('a save has failed', () => client.logs.some(({ message }) => message.includes('failed to save')))

  await postgres.start()
  await client.advanceClock('5m')
  await client.waitUntilArchived(metadata.txId)
  expect((await restoreStores(client.engine, noDeadline)).shards).toEqual([])
  expect(client.payouts).toEqual(['before', 'during'])
})

test.each(['setSwitch', 'sendEvent', 'cancel'])(
  'an older Redis refuses %s before any worker has run',
  async (method) => {
    const client = await startEngineWithOwnRedis()
    const txId = await client.startAndArchive('payment', 'paid')
    await client.saveSnapshot()
    await finishPayment(client, txId)
    await client.runWithoutWorkers(async () => {
      await client.reloadSnapshot()
      await expect(client[method](txId, 'note', 1)).rejects.toMatchObject({ code: 'misconfigured' })
    })
  },
)
