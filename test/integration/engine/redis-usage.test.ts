import { expect, test } from 'vitest'
import { getTxShard } from '../../../shared/model/ids.ts'
import { pruneArchive } from '../../../shared/operations/prune.ts'
import { getSwitch, setSwitch } from '../../../shared/operations/switches.ts'
import { readFields } from '../../../shared/redis/scripts/transactions.ts'
import { awaitGo, createBarrier, createPipeline, createStep, startTestEngine } from '../../support/engine.ts'
import { createTestRedisOptions, waitUntil } from '../../support/servers.ts'

const pass = createStep('pass', (s) => s.succeeded())
const payload = 'x'.repeat(100_000)
const oneShard = () => ({ redis: { ...createTestRedisOptions(), shards: 1 } })

function readMemoryBytes({ engine: { store } }, txId) {
  const key = store.getKey(getTxShard(txId), txId)
  return store.connection.send((redis) => redis.memory('USAGE', key, 'SAMPLES', 0), 1000)
}

test('an owner at maxBytesPerOwner is refused starts and switch writes until its work has left Redis', async () => {
  const client = await startTestEngine(
    {
      settings: { maxBytesPerOwner: 1_000_000, evictAfter: 0 },
      pipelines: [createPipeline('go', [awaitGo], { clientSwitches: ['go', 'note'] })],
    },
    oneShard(),
  )
  const txIds = []
  for (let index = 0; index < 10; index++) txIds.push(await client.startTransaction('go', payload))
  await Promise.all(txIds.map((txId) => client.waitUntilAsleep(txId)))
  const tooManyBytes = { code: 'too_many_bytes' }
  await expect(client.startTransaction('go')).rejects.toMatchObject(tooManyBytes)
  const write = (txId, name, value) => setSwitch(client.engine, txId, { name, value }, { owner: 'acme' })
  await expect(write(txIds[0], 'note', payload)).rejects.toMatchObject(tooManyBytes)
  await client.startTransaction('go', payload, {}, 'globex')

  for (const txId of txIds) await write(txId, 'go', 1)
  for (const txId of txIds) await client.waitUntilArchived(txId)
  await client.startTransaction('go', payload)
})

test('a fan-out that is larger than maxBytesPerOwner runs its children as bytes are freed', async () => {
  const grow = createStep('grow', (s) => s.once('load', () => payload).then(() => s.succeeded()))
  const item = createPipeline('item', [grow])
  const client = await startTestEngine(
    {
      settings: { maxBytesPerOwner: 1_000_000, evictAfter: 0 },
      pipelines: [
        createPipeline('batch', [
          { stepType: 'util/parallel', pipeline: item, over: 'items', concurrency: 5, onFailure: 'continue' },
        ]),
      ],
    },
    oneShard(),
  )
  const { data } = await client.runTransaction('batch', { items: Array.from({ length: 30 }, () => ({})) })
  expect(data.results.map(({ status }) => status)).toEqual(Array(30).fill('success'))
})

test('the size of a transaction counts UTF-8 bytes', async () => {
  const client = await startTestEngine({ pipelines: [createPipeline('go', [awaitGo])] })
  const readSize = async (character) => {
    const txId = await client.startTransaction('go', character.repeat(1000))
    await client.setSwitch(txId, 'note', character.repeat(1000))
    await client.waitUntilAsleep(txId)
    return Number((await readFields(client.engine.store, txId, ['size'])).fields.get('size'))
  }
  expect((await readSize('€')) - (await readSize('e'))).toBe(4000)
})

test.each(['webhook', 'hook'])('a finished transaction that waits for a %s keeps under 1 KB in Redis', async (kind) => {
  const results = []
  const onComplete = ({ data }) => (results.push(data), Promise.reject(new Error('unavailable')))
  const client = await startTestEngine({
    settings: { evictAfter: 0 },
    pipelines: [createPipeline('echo', [pass], kind === 'hook' ? { onComplete } : {})],
  })
  const metadata = kind === 'webhook' ? { webhook: `http://127.0.0.1:1/${'a'.repeat(2000)}` } : {}
  const txId = await client.startTransaction('echo', payload, metadata)
  await client.waitForFinalStatus(txId)
  await client.waitUntilArchived(txId)
  expect(await readMemoryBytes(client, txId)).toBeLessThan(1024)
  expect((await client.status(txId)).data).toBe(payload)
  if (kind === 'webhook') return
  results.length = 0
  await client.advanceClock('1h')
  await waitUntil('the hook is called again', () => results.length > 0)
  expect(results[0]).toBe(payload)
})

test('stuck and throttled transactions are offloaded, listed, and continue', async () => {
  const barrier = createBarrier()
  const stuckOnce = createStep('stuck-once', async (s) => ((await s.getSwitch('go')) ? s.succeeded() : s.stuck('No')))
  const blocked = createStep('blocked', (s) => barrier.pass().then(() => s.succeeded()), { timeout: '1m' })
  const client = await startTestEngine({
    settings: { deepSleepAfter: '1h' },
    pipelines: [
      createPipeline('stuck', [stuckOnce]),
      createPipeline('throttled', [blocked], { throttle: { concurrency: 1 } }),
    ],
  })
  const stuckId = await client.startTransaction('stuck', payload)
  await client.startTransaction('throttled')
  await barrier.reached
  const throttledId = await client.startTransaction('throttled', payload)
  await client.waitForFinalStatus(stuckId)
  await client.advanceClock('2h')
  for (const [status, txId] of Object.entries({ stuck: stuckId, queued: throttledId })) {
    await client.waitUntilArchived(txId)
    expect(await readMemoryBytes(client, txId)).toBeLessThan(1024)
    expect((await client.list({ status })).transactions).toMatchObject([{ metadata: { txId, status } }])
  }
  await client.setSwitch(stuckId, 'go', true)
  await client.resume(stuckId)
  barrier.open()
  expect((await client.result(stuckId)).data).toBe(payload)
  expect((await client.result(throttledId)).data).toBe(payload)
})

test('a switch takes 120,000 event ids, and still ignores a repeat of the first', { timeout: 120_000 }, async () => {
  const client = await startTestEngine({ pipelines: [createPipeline('go', [awaitGo])] })
  const txId = await client.startTransaction('go')
  const write = (index) => client.setSwitch(txId, 'stage', index, { eventId: `event-${index}` })
  for (let offset = 0; offset < 120_000; offset += 1000) {
    await Promise.all(Array.from({ length: 1000 }, (_, index) => write(offset + index)))
  }
  expect(await write(0)).toEqual({ changed: false, woke: false })
  expect(await client.getSwitch(txId, 'stage')).toBe(119_999)
})

test('a switch write that races with retention does not restore the deleted transaction', async () => {
  const barrier = createBarrier()
  let isIntercepting = false
  const archive = (real) => ({
    ...real,
    async readRecords(...args) {
      const records = await real.readRecords(...args)
      if (isIntercepting) await barrier.pass()
      return records
    },
  })
  const client = await startTestEngine(
    { settings: { evictAfter: 0 }, pipelines: [createPipeline('echo', [pass])] },
    { archive },
  )
  const txId = await client.startTransaction('echo')
  await client.waitUntilArchived(txId)
  isIntercepting = true
  const write = client.setSwitch(txId, 'late', 1)
  await barrier.reached
  await pruneArchive(client.engine, Date.now() + 1000)
  barrier.open()
  await expect(write).rejects.toMatchObject({ code: 'not_found' })
  await expect(client.status(txId)).rejects.toMatchObject({ code: 'not_found' })
})

test("a client key restores neither another owner's transaction nor its own past maxBytesPerOwner", async () => {
  const client = await startTestEngine(
    {
      settings: { maxBytesPerOwner: 250_000, evictAfter: 0 },
      pipelines: [createPipeline('go', [awaitGo], { clientSwitches: ['go'] })],
    },
    oneShard(),
  )
  const archivedId = await client.startTransaction('go', payload)
  await client.setSwitch(archivedId, 'go', 1)
  await waitUntil('it has left Redis', async () => !(await readMemoryBytes(client, archivedId)))
  const read = (owner) => getSwitch(client.engine, archivedId, 'go', { owner })
  await expect(read('globex')).rejects.toMatchObject({ code: 'not_found' })
  expect(await readMemoryBytes(client, archivedId)).toBeNull()
  for (let index = 0; index < 3; index++) await client.startTransaction('go', payload)
  await expect(read('acme')).rejects.toMatchObject({ code: 'too_many_bytes' })
  expect(await readMemoryBytes(client, archivedId)).toBeNull()
  expect(await read(undefined)).toBe(1)
})

test('a poll keeps the notifiedTime of a finished transaction that is offloaded', async () => {
  const client = await startTestEngine(
    { settings: { evictAfter: 0 }, pipelines: [createPipeline('echo', [pass], { onComplete() {} })] },
    { shouldInvoke: ({ pool }) => pool !== 'hooks' },
  )
  const txId = await client.startTransaction('echo', payload)
  const { notifiedTime } = (await client.result(txId)).metadata
  await waitUntil('it is offloaded', async () =>
    (await readFields(client.engine.store, txId, ['evictedSequence'])).fields.has('evictedSequence'),
  )
  expect((await client.result(txId)).metadata).toMatchObject({ notifiedTime: notifiedTime ?? 'missing' })
})
