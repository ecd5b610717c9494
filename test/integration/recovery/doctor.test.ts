import { expect, onTestFinished, test } from 'vitest'
import { UnavailableError } from '../../../shared/model/errors.ts'
import { runDoctor } from '../../../shared/recovery/doctor.ts'
import { inspectStores } from '../../../shared/recovery/invariants.ts'
import { getTxShard } from '../../../shared/model/ids.ts'
import { awaitGo, createPipeline, startTestEngine, createStep } from '../../support/engine.ts'
import { startRedis } from '../../support/servers.ts'
import { runRedisCommands } from './data-loss.ts'

const sleepStep = createStep('sleep', (s) => s.retry({ wakeSwitch: 'go', after: '1d' }))
const pipelines = [
  createPipeline('sleeps', [sleepStep]),
  createPipeline('waits', [awaitGo]),
  createPipeline('quick', [createStep('pass', (s) => s.succeeded())]),
]
const getFindings = async (engine) =>
  Object.fromEntries(
    (await runDoctor(engine, Infinity)).map(({ check, verdict, detail }) => [check, `${verdict}: ${detail}`]),
  )

test('a busy system reports no false fault', async () => {
  const client = await startTestEngine({ pipelines, settings: { evictAfter: 0, deepSleepAfter: 0 } })
  let isBusy = true
  const clients = Array.from({ length: 20 }, async (_, clientIndex) => {
    for (let index = 0; index < 10; index++) {
      const txId = await client.startTransaction('waits', {}, { externalId: `${clientIndex} ${index}` })
      if (index % 2) await client.waitUntilArchived(txId)
      await client.setSwitch(txId, 'go', true)
      await client.result(txId)
    }
  })
  const load = Promise.all(clients).finally(() => (isBusy = false))
  while (isBusy) expect((await inspectStores(client.engine)).faults).toEqual([])
  await load
  expect(await inspectStores(client.engine, { deadline: 0 })).toMatchObject({ isComplete: false })
})

test.each([
  ['sleeps until a time, but has no timer for it', (getKey, txId) => ['ZREM', getKey('timers'), txId]],
  ['sleeps through a change of the switch go', (getKey, txId) => ['HSET', getKey(txId), 'switchState:go', 'new 9  1']],
  ['is queued, but is in no queue', (getKey, txId) => ['HSET', getKey(txId), 'status', 'queued']],
  ['is running, but under no lease that can expire', (getKey, txId) => ['HSET', getKey(txId), 'status', 'running']],
  ['is sleeping, but is in the index stuck', (getKey, txId) => ['ZADD', getKey('stuck'), 0, txId]],
  ['is not in Redis, but is in the index timers', (getKey, txId) => ['DEL', getKey(txId)]],
  ['will expire', (getKey, txId) => ['EXPIRE', getKey(txId), 1000]],
  [
    'was offloaded at sequence 3, which the archive lacks',
    (getKey, txId) => ['HSET', getKey(txId), 'evictedSequence', 3],
  ],
])('it finds a transaction that %s', async (fault, buildCommand) => {
  const client = await startTestEngine({ pipelines })
  const txId = await client.startTransaction('sleeps')
  await client.waitUntilAsleep(txId)
  expect((await inspectStores(client.engine, { isQuiet: true })).faults).toEqual([])
  const command = buildCommand((name) => client.engine.store.getKey(getTxShard(txId), name), txId)
  await runRedisCommands(client, (redis) => redis.call(...command))
  expect((await inspectStores(client.engine)).faults).toContain(`${txId} ${fault}`)
})

test('it detects a Redis that has reverted to an earlier state', async () => {
  const client = await startTestEngine({ pipelines, settings: { evictAfter: 0, deepSleepAfter: 0 } })
  const [missing, older] = [await client.startTransaction('sleeps'), await client.startTransaction('sleeps')]
  const finished = await client.startTransaction('quick', {}, { externalId: 'order-1' })
  await Promise.all([missing, older, finished].map(client.waitUntilArchived))
  const getKey = (txId, name = txId) => client.engine.store.getKey(getTxShard(txId), name)
  const deleteScript = `for _, key in ipairs(redis.call('KEYS', KEYS[1] .. '*')) do redis.call('DEL', key) end`
  await runRedisCommands(client, (redis) =>
    Promise.all([
      redis.del(getKey(missing)),
      redis.hset(getKey(older), 'sequenceOfUpdate', 1),
      redis.eval(deleteScript, 1, getKey(finished, 'fingerprints:')),
    ]),
  )
  expect((await inspectStores(client.engine)).faults).toEqual(
    expect.arrayContaining([
      `${missing} has work left, but is not in Redis`,
      `${older} is newer in the archive: Redis has lost writes`,
      `${finished} has an externalId that Redis would accept again`,
    ]),
  )
})

test('it names each setting that puts data at risk', async () => {
  const redis = await startRedis({ primaries: 0, durable: true })
  onTestFinished(() => redis.stop())
  const client = await startTestEngine({ pipelines }, { redis: redis.createOptions() })
  await client.runTransaction('quick')
  const findings = await getFindings(client.engine)
  expect(Object.keys(findings)).toEqual([
    'archive',
    'shards',
    'stores',
    'memory',
    'persistence',
    'sweeper',
    'lag',
    'invariants',
  ])
  expect(findings).toMatchObject({ persistence: 'ok: Redis keeps a log with appendfsync always' })

  await runRedisCommands(client, (redis) =>
    redis.config('SET', 'maxmemory', '1gb', 'maxmemory-policy', 'allkeys-lru', 'appendonly', 'no'),
  )
  const noArchive = client.createEngine(undefined, {
    archive: () => Promise.reject(new UnavailableError('It is down')),
  })
  expect(await getFindings(noArchive)).toMatchObject({
    archive: 'fault: It is down',
    memory: expect.stringMatching(/^fault: .*allkeys-lru/),
    persistence: expect.stringMatching(/^warning: Redis keeps no log/),
    invariants: expect.stringMatching(/^ok: 0 broken, in 1 /),
  })
  const otherShards = client.createEngine(undefined, { redis: { ...client.redis, shards: 2 } })
  expect((await getFindings(otherShards)).shards).toMatch(/^fault: Redis was set up with 1 shards/)
})
