import { expect, test } from 'vitest'
import { advanceClock } from '../../../shared/operations/clock.ts'
import { install } from '../../../shared/operations/install.ts'
import { checkHealth } from '../../../shared/operations/store-check.ts'
import { UnavailableError } from '../../../shared/model/errors.ts'
import { defineApp } from '../../../shared/index.ts'
import { inspectStores } from '../../../shared/recovery/invariants.ts'
import { runTick } from '../../../shared/workers/sweeper.ts'
import { createTestRedisOptions, waitUntil } from '../../support/servers.ts'
import { awaitGo, createBarrier, createPipeline, startTestEngine, createStep } from '../../support/engine.ts'

const pass = createStep('pass', (s) => s.succeeded())
const app = {
  settings: { evictAfter: 0, deepSleepAfter: 0 },
  pipelines: [createPipeline('go', [pass, awaitGo]), createPipeline('echo', [pass])],
}

/** The real archive, in which the next call of a method can be blocked after Postgres has replied. */
function createInterceptedArchive() {
  const barriers = new Map()
  const archive = (real) =>
    Object.fromEntries(
      Object.entries(real).map(([name, method]) => [
        name,
        async (...args) => {
          const barrier = barriers.get(name)
          barriers.delete(name)
          const result = await method(...args)
          await barrier?.pass()
          return result
        },
      ]),
    )
  return { archive, blockNextCall: (name) => barriers.set(name, createBarrier()).get(name) }
}

test('a switch set while a sleeper is being saved is kept, whether or not it wakes', async () => {
  const { archive, blockNextCall } = createInterceptedArchive()
  const client = await startTestEngine(app, { archive })
  const saving = blockNextCall('save')
  const txId = await client.startTransaction('go')
  await saving.reached
  await client.setSwitch(txId, 'other', 1)
  await client.setSwitch(txId, 'go', 2)
  expect((await client.result(txId)).data).toEqual({ go: 2 })
  saving.open()
  await client.waitUntilArchived(txId)
  expect(await client.state(txId)).toMatchObject({
    transactionData: { status: 'success' },
    switches: { other: { value: 1 } },
  })
})

test('switches set or deleted while a sleeper is being restored are kept', async () => {
  const { archive, blockNextCall } = createInterceptedArchive()
  const client = await startTestEngine(app, { archive })
  const txId = await client.startTransaction('go', {}, { startAt: Date.now() + 1 })
  await client.setSwitch(txId, 'deleted', 1)
  await client.waitUntilAsleep(txId)
  await client.waitUntilArchived(txId)
  const loading = blockNextCall('readRecords')
  expect(await client.setSwitch(txId, 'go', 'first')).toEqual({ changed: true, woke: true })
  await loading.reached
  expect(await client.setSwitch(txId, 'go', 'second')).toEqual({ changed: true, woke: false })
  await client.setSwitch(txId, 'deleted', null)
  loading.open()
  expect((await client.result(txId)).data).toEqual({ go: 'second' })
  expect(await client.getSwitch(txId, 'deleted')).toBeUndefined()
})

test('a late restore, after another restore and an eviction, is ignored', async () => {
  const { archive, blockNextCall } = createInterceptedArchive()
  const client = await startTestEngine(app, { archive })
  const { txId } = (await client.runTransaction('echo')).metadata
  await client.waitUntilArchived(txId)
  const blockedRead = blockNextCall('readRecords')
  const late = client.setSwitch(txId, 'late', 1)
  await blockedRead.reached
  await client.setSwitch(txId, 'timely', 1)
  await client.waitUntilArchived(txId)
  blockedRead.open()
  await late
  await client.waitUntilArchived(txId)
  expect(Object.keys((await client.state(txId)).switches)).toEqual(['late', 'timely'])
})

test('a deep sleeper is restored for its timer, a cancel and an abort, and reading it moves nothing', async () => {
  const delay = createPipeline('delay', [{ stepType: 'util/delay', min: '1h', max: '1h', forceDeepSleep: true }])
  const client = await startTestEngine({ pipelines: [delay] })
  const [timed, cancelled, aborted] = await Promise.all(
    [1, 2, 3].map((n) => client.startTransaction('delay', { n }, { externalId: n })),
  )
  for (const txId of [timed, cancelled, aborted]) await client.waitUntilArchived(txId)
  expect((await client.status(timed)).metadata).toMatchObject({ status: 'sleeping', externalId: '1' })
  expect(await client.startTransaction('delay', { n: 1 }, { externalId: 1 })).toBe(timed)
  expect((await client.state(timed)).location).toBe('archive')
  await client.cancel(cancelled)
  await client.abort(aborted, 'manually')
  await client.advanceClock('61m')
  expect((await client.result(timed)).data).toEqual({ n: 1 })
  expect(await client.waitForFinalStatus(cancelled)).toBe('cancelled')
  expect(await client.waitForFinalStatus(aborted)).toBe('aborted')
})

test('a large transaction is offloaded and restored unchanged', async () => {
  const grow = createStep('grow', (s) => s.succeeded({ n: s.input.n + 1, pad: 'é'.repeat(300_000) }), {
    rollback: () => {},
  })
  const client = await startTestEngine({
    ...app,
    pipelines: [createPipeline('large', [grow, grow, grow, grow, awaitGo])],
  })
  const txId = await client.startTransaction('large', { n: 0 })
  await client.waitUntilAsleep(txId)
  await client.waitUntilArchived(txId)
  const { flow } = await client.state(txId)
  await client.cancel(txId)
  expect(await client.waitForFinalStatus(txId)).toBe('cancelled')
  await client.waitUntilArchived(txId)
  expect((await client.state(txId)).flow.slice(1, 5)).toEqual(flow.slice(1, 5))
  expect(flow[4].output.n).toBe(4)
})

test('new work continues while Postgres is down, and a likely repeat is refused, not doubled', async () => {
  let isDown = false
  const wrapArchive = (real) =>
    new Proxy(real, {
      get: (_, name) =>
        isDown && name in real && name !== 'close' ? () => Promise.reject(new UnavailableError('down')) : real[name],
    })
  const client = await startTestEngine(app, { archive: wrapArchive })
  const { txId } = (await client.runTransaction('echo', {}, { externalId: 'old' })).metadata
  await client.waitUntilArchived(txId)
  isDown = true
  const fresh = await client.runTransaction('echo', {}, { externalId: 'new' })
  await expect(client.startTransaction('echo', {}, { externalId: 'old' })).rejects.toMatchObject({
    code: 'unavailable',
  })
  isDown = false
  expect(await client.startTransaction('echo', {}, { externalId: 'old' })).toBe(txId)
  await client.advanceClock('10s')
  await client.waitUntilArchived(fresh.metadata.txId)
})

test.each([{}, { linger: 0 }])(
  'with the settings %j, ticks archive and evict once Postgres is back, and every worker exits between them',
  async (settings) => {
    let isDown = true
    const invocations = []
    const client = await startTestEngine(
      { ...app, settings },
      {
        archive: (real) => ({
          ...real,
          save: (rows) => (isDown ? Promise.reject(new UnavailableError('down')) : real.save(rows)),
        }),
        shouldInvoke: (request) => (invocations.push(client.runWorker(request)), false),
      },
    )
    async function advanceMinute() {
      await advanceClock(client.engine, 60_000)
      invocations.push(runTick(client.engine, { deadline: Date.now() + 900_000 }))
      while (invocations.length > 0) await invocations.shift()
      return inspectStores(client.engine, { isQuiet: true })
    }
    const sleeper = await client.startTransaction('go', {}, { externalId: 'sleeper' })
    await client.waitUntilAsleep(sleeper)
    const { txId } = (await client.runTransaction('echo', {}, { externalId: 'done' })).metadata
    expect(await advanceMinute()).toMatchObject({ faults: [], inRedis: 2, inArchive: 0 })
    isDown = false
    await advanceMinute()
    expect(await advanceMinute()).toMatchObject({ faults: [], inRedis: 1, inArchive: 2 })
    expect((await client.state(sleeper)).location).toBe('archive')

    await client.setSwitch(sleeper, 'go', 1)
    expect(await client.waitForFinalStatus(sleeper)).toBe('success')
    expect(await client.startTransaction('go', {}, { externalId: 'sleeper' })).toBe(sleeper)
    expect(await client.startTransaction('echo', {}, { externalId: 'done' })).toBe(txId)
  },
)

test('the list is newest first across shards, Redis and the archive, with each one once and as it is now', async () => {
  const client = await startTestEngine(
    { ...app, settings: { evictAfter: 0, deepSleepAfter: '1h' } },
    { redis: { ...createTestRedisOptions(), shards: 4 } },
  )
  const txIds = []
  for (let n = 0; n < 30; n++)
    txIds.push(await client.startTransaction(n % 3 ? 'echo' : 'go', {}, {}, n % 2 ? 'acme' : 'globex'))
  await client.advanceClock('2h')
  for (const txId of txIds.filter((_, n) => n % 3)) await client.waitUntilArchived(txId)
  await client.waitUntilAsleep(txIds[0])
  await client.advanceClock('2h')
  await client.waitUntilArchived(txIds[0])
  await client.setSwitch(txIds[0], 'go', 1)
  await client.result(txIds[0])
  async function listAll(filter) {
    const found = []
    for (let cursor; cursor !== null;) {
      const page = await client.list({ ...filter, cursor, limit: 4 })
      found.push(...page.transactions.map(({ metadata }) => txIds.indexOf(metadata.txId)))
      cursor = page.cursor
    }
    return found
  }
  const listNewestFirst = (test) => txIds.flatMap((_, n) => (test(n) ? n : [])).toReversed()
  expect(await listAll({})).toEqual(listNewestFirst(() => true))
  expect(await listAll({ status: 'sleeping' })).toEqual(listNewestFirst((n) => n > 0 && n % 3 === 0))
  expect(await listAll({ owner: 'globex', status: 'success' })).toEqual(
    listNewestFirst((n) => n === 0 || (n % 3 && n % 2 === 0)),
  )
  expect(await listAll({ to: (await client.status(txIds[0])).metadata.startTime })).toEqual([])
})

test('retention deletes finished transactions, and frees their externalIds', async () => {
  const client = await startTestEngine({ ...app, settings: { ...app.settings, retention: '30d' } })
  const sleeper = await client.startTransaction('go')
  const { txId } = (await client.runTransaction('echo', {}, { externalId: 'a' })).metadata
  await Promise.all([client.waitUntilArchived(txId), client.waitUntilArchived(sleeper)])
  await client.advanceClock('31d')
  await waitUntil('it is deleted', () =>
    client.status(txId).then(
      () => false,
      (error) => error.code === 'not_found',
    ),
  )
  expect(await client.startTransaction('echo', {}, { externalId: 'a' })).not.toBe(txId)
  expect((await client.status(sleeper)).metadata.status).toBe('sleeping')
})

test('an empty Redis beside a used archive is refused, and so is another shard count', async () => {
  const client = await startTestEngine(app)
  await client.waitUntilArchived(await client.startTransaction('echo'))
  const emptied = client.createEngine(defineApp(app), { redis: createTestRedisOptions() })
  await expect(install(emptied, 'r')).rejects.toThrow(/txyard restore/)
  await expect(checkHealth(emptied)).rejects.toMatchObject({ code: 'misconfigured' })
  const resharded = client.createEngine(defineApp(app), { redis: { ...client.redis, shards: client.redis.shards + 1 } })
  await expect(install(resharded, 'r')).rejects.toThrow(/shards/)
})
