import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import { expect, onTestFinished, test } from 'vitest'
import { deliverEvent } from '../../../shared/operations/events.ts'
import { install } from '../../../shared/operations/install.ts'
import { findKey, saveKey } from '../../../shared/operations/keys.ts'
import { inspectStores } from '../../../shared/recovery/invariants.ts'
import { restoreStores } from '../../../shared/recovery/restore.ts'
import { computeReferenceDigest, getDigestShard, getTxShard } from '../../../shared/model/ids.ts'
import { startServer } from '../../e2e/deployed/listen.ts'
import { awaitGo, createPipeline, createStep } from '../../support/engine.ts'
import { createTestRedisOptions, waitUntil } from '../../support/servers.ts'
import { deleteShards, expectConsistentStores, startStoppableEngine } from './data-loss.ts'

const addReference = createStep(
  'add-reference',
  async (s) => (await s.addReference(`ref:${s.externalId}`), s.succeeded()),
)
const pay = createStep('pay', async (s) => s.succeeded(await s.once('pay', ({ maybeRan }) => ({ maybeRan }))))
const pipelines = [
  createPipeline('quick', [addReference]),
  createPipeline('waits', [addReference, awaitGo, pay]),
  createPipeline('tomorrow', [{ stepType: 'util/delay', min: 86_400_000, max: 86_400_000 }]),
  createPipeline('family', [
    awaitGo,
    { stepType: 'util/parallel', pipeline: 'quick', over: 'go', onFailure: 'continue' },
  ]),
]
const settings = { evictAfter: 0, deepSleepAfter: 0, webhookRetries: ['1h'] }
const noDeadline = { deadline: Infinity }
const sendGoEvent = (client, externalId) =>
  deliverEvent(client.engine, 'psp', { reference: `ref:${externalId}`, switch: 'go', value: 1 })
const getStatus = async (client, txId) => (await client.status(txId)).metadata.status

async function startEngine(definition = {}) {
  const redis = { ...createTestRedisOptions(), shards: 2 }
  const client = await startStoppableEngine({ pipelines, settings, ...definition }, { redis })
  return Object.assign(client, {
    loseShards: (shards?) => client.runWithoutWorkers(() => deleteShards(client, shards)),
  })
}

test('an empty Redis beside a used archive is refused until it is restored, and then has every id and key', async () => {
  const client = await startEngine()
  const key = { id: 'key-1', hash: 'ab', owner: 'acme', name: 'shop', createdTime: new Date().toISOString() }
  await saveKey(client.engine, key)
  const txId = await client.startAndArchive('quick', 'order-1')
  await client.loseShards()
  await expect(client.startTransaction('quick', {}, { externalId: 'order-1' })).rejects.toMatchObject({
    code: 'misconfigured',
  })
  await expect(install(client.engine, 'next')).rejects.toThrow('run `txyard restore`')

  const counts = { archive: 1, finished: 0, asleep: 0, stuck: 0 }
  expect(await restoreStores(client.engine, noDeadline)).toMatchObject({
    shards: [0, 1].map((shard) => ({ shard, fault: 'redisOlder' })),
    isComplete: true,
    counts,
  })
  expect(await client.startTransaction('quick', {}, { externalId: 'order-1' })).toBe(txId)
  expect(await findKey(client.engine, 'ab')).toEqual(key)
  await sendGoEvent(client, 'order-1')
  expect(await client.getSwitch(txId, 'go')).toBe(1)
  expect((await client.stats()).counts.success).toBe(1)
  expect((await restoreStores(client.engine, noDeadline)).shards).toEqual([])
})

test('a sleeper is restored as stuck, and after a resume its once call has maybeRan', async () => {
  const client = await startEngine()
  const [waits, tomorrow] = await Promise.all([
    client.startAndArchive('waits', 'a'),
    client.startAndArchive('tomorrow', 'b'),
  ])
  const { wakeTime } = (await client.state(tomorrow)).retry
  await client.setSwitch(waits, 'lost', true)
  const { sequenceOfUpdate } = (await client.status(waits)).metadata
  await client.loseShards()
  await restoreStores(client.engine, noDeadline)
  await expectConsistentStores(client)

  await sendGoEvent(client, 'a')
  const { metadata } = await client.status(waits)
  expect(metadata).toMatchObject({ status: 'stuck', completionNote: expect.stringContaining('may be out of date') })
  expect(metadata.sequenceOfUpdate).toBeGreaterThan(sequenceOfUpdate)
  await client.resume(waits)
  expect((await client.result(waits)).data).toEqual({ maybeRan: true })

  await client.resume(tomorrow)
  expect(await client.state(tomorrow)).toMatchObject({ transactionData: { status: 'sleeping' }, retry: { wakeTime } })
})

test('trusted sleepers keep their timers, switches, references and steps, but a parent is never trusted', async () => {
  const client = await startEngine()
  const waits = await client.startTransaction('waits', { large: 'x'.repeat(900_000) }, { externalId: 'a' })
  await client.waitUntilArchived(waits)
  const [tomorrow, family] = await Promise.all([
    client.startAndArchive('tomorrow', 'b'),
    client.startAndArchive('family', 'c'),
  ])
  await client.deploy({ pipelines: [pipelines[0]], steps: [awaitGo, pay], settings })
  await client.loseShards()
  expect((await restoreStores(client.engine, { ...noDeadline, trustSleepers: true })).counts).toMatchObject({
    asleep: 2,
    stuck: 1,
  })
  expect(await getStatus(client, family)).toBe('stuck')
  expect(await getStatus(client, tomorrow)).toBe('sleeping')
  await sendGoEvent(client, 'a')
  expect(await client.waitForFinalStatus(waits)).toBe('success')
  await client.advanceClock('1d')
  expect(await client.waitForFinalStatus(tomorrow)).toBe('success')
})

test('a pending webhook and a pending hook are delivered after a restore', async () => {
  const deliveries: string[] = []
  let isUp = false
  const server = await startServer(
    createServer(async (request, response) => {
      if (isUp) deliveries.push(`webhook ${(await json(request)).metadata.status}`)
      response.writeHead(isUp ? 200 : 500).end()
    }),
  )
  onTestFinished(() => server.close())
  const onComplete = () => (isUp ? deliveries.push('hook') : Promise.reject(new Error('down')))
  const client = await startEngine({
    pipelines: [createPipeline('hooked', [pay], { onComplete }), createPipeline('plain', [pay])],
  })
  await Promise.all([client.runTransaction('hooked'), client.runTransaction('plain', {}, { webhook: server.url })])
  const archive = await client.engine.archive()
  await waitUntil('both are archived', async () => (await archive.scan('', 10)).length === 2)
  await client.loseShards()
  isUp = true
  expect((await restoreStores(client.engine, noDeadline)).counts.finished).toBe(2)
  await waitUntil('both are delivered', () => deliveries.length === 2)
  expect(deliveries.toSorted()).toEqual(['hook', 'webhook success'])
})

test('an unfinished restore refuses starts, and concurrent restores count each transaction once', async () => {
  const client = await startEngine()
  const types = ['quick', 'waits']
  await Promise.all(
    Array.from({ length: 600 }, (_, index) =>
      client.startTransaction(types[index % 2], {}, { externalId: `order-${index}` }),
    ),
  )
  const archive = await client.engine.archive()
  await waitUntil('all are archived', async () => (await archive.scan('', 1000)).length === 600)
  await client.loseShards()

  expect((await restoreStores(client.engine, { deadline: 0 })).isComplete).toBe(false)
  await expect(client.startTransaction('quick')).rejects.toMatchObject({ code: 'misconfigured' })
  await expect(install(client.engine, 'next')).rejects.toThrow('Run `txyard restore`')
  await Promise.all([restoreStores(client.engine, { deadline: 0 }), restoreStores(client.engine, { deadline: 0 })])
  expect((await restoreStores(client.engine, noDeadline)).counts).toEqual({
    archive: 300,
    finished: 0,
    asleep: 0,
    stuck: 300,
  })
  expect((await client.stats()).counts).toMatchObject({ success: 300, stuck: 300, sleeping: 0 })
  await expectConsistentStores(client)
  expect(await inspectStores(client.engine)).toMatchObject({ inRedis: 300, inArchive: 600 })
})

test('with another number of shards than the archive was written with, nothing is installed', async () => {
  const client = await startEngine()
  await Promise.all(Array.from({ length: 12 }, (_, index) => client.startAndArchive('quick', `order-${index}`)))
  await client.loseShards()
  const other = client.createEngine(await client.engine.app(), { redis: { ...client.redis, shards: 3 } })
  await expect(restoreStores(other, noDeadline)).rejects.toThrow('The archive was not written with 3 shards')
  expect((await restoreStores(client.engine, noDeadline)).counts.archive).toBe(12)
})

test.each([0, 1])('when only shard %i is lost, the references and throttles of the other still work', async (lost) => {
  const throttled = createPipeline('throttled', [addReference, awaitGo], { throttle: { concurrency: 1 } })
  const client = await startEngine({ pipelines: [throttled], settings: {} })
  const ids = Array.from({ length: 16 }, (_, index) => `order-${index}`)
  const txIds = await Promise.all(ids.map((externalId) => client.startTransaction('throttled', {}, { externalId })))
  await Promise.all(txIds.map((txId) => client.waitUntilAsleep(txId)))
  const survivors = ids.filter((_, index) => getTxShard(txIds[index]) !== lost)
  expect(survivors.some((id) => getDigestShard(computeReferenceDigest(`ref:${id}`), 2) === lost)).toBe(true)
  await client.loseShards([lost])

  expect((await restoreStores(client.engine, noDeadline)).shards).toEqual([{ shard: lost, fault: 'redisOlder' }])
  await Promise.all(survivors.map((id) => sendGoEvent(client, id)))
  for (const id of survivors) expect(await client.waitForFinalStatus(txIds[ids.indexOf(id)])).toBe('success')
  const newIds = await Promise.all(
    ids.map((id) => client.startTransaction('throttled', {}, { externalId: `new-${id}` })),
  )
  await Promise.all(newIds.map((txId) => client.waitUntilAsleep(txId)))
})

test.for([
  [[0, 1], true],
  [[0, 1], false],
  [[0], true],
  [[1], true],
])('a mutex keeps its holder when the shards %j are lost, with trustSleepers %s', async ([shards, trustSleepers]) => {
  const boundaries = []
  const record = (label) => createStep(label, (s) => (boundaries.push([s.input.account, label]), s.succeeded()))
  const wait = { stepType: 'util/wait', switch: 'go' }
  const steps = [record('begin'), wait, record('end')]
  const client = await startEngine({ pipelines: [createPipeline('locked', steps, { mutex: { by: 'account' } })] })
  const accounts = Array.from({ length: 12 }, (_, index) => index)
  const txIds = []
  for (const position of [0, 1, 2]) {
    for (const account of accounts) {
      txIds.push(await client.startTransaction('locked', { account }, { externalId: `${account}-${position}` }))
    }
  }
  for (const txId of txIds.slice(0, accounts.length)) await client.waitUntilAsleep(txId)
  for (const txId of txIds) await client.waitUntilArchived(txId)
  await client.loseShards(shards)
  await restoreStores(client.engine, { ...noDeadline, trustSleepers })

  // The waiters go first, so that one which was wrongly granted the mutex would finish before its holder.
  for (const txId of txIds.toReversed()) {
    await client.setSwitch(txId, 'go', true)
    if ((await getStatus(client, txId)) === 'stuck') await client.resume(txId)
  }
  for (const txId of txIds) expect(await client.waitForFinalStatus(txId)).toBe('success')
  for (const account of accounts) {
    const labels = boundaries.filter(([each]) => each === account).map(([, label]) => label)
    expect(labels).toEqual(['begin', 'end', 'begin', 'end', 'begin', 'end'])
  }
  await expectConsistentStores(client)
})
