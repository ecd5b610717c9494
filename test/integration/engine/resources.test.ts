import { setTimeout as sleep } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { defineResource } from '../../../shared/index.ts'
import { readPendingWork } from '../../../shared/operations/clock.ts'
import { awaitGo, createBarrier, createPipeline, createStep, startTestEngine } from '../../support/engine.ts'
import { createTestRedisOptions, waitUntil } from '../../support/servers.ts'

const withFourShards = (options) => ({ redis: { ...createTestRedisOptions(), shards: 4 }, ...options })
const repeat = (length, create) => Promise.all(Array.from({ length }, (_, index) => create(index)))
const waitUntilIdle = ({ engine }) => waitUntil('the engine is idle', async () => !(await readPendingWork(engine)).busy)

async function advanceAndSettle(client, duration) {
  await waitUntilIdle(client)
  await client.advanceClock(duration)
  await waitUntilIdle(client)
}

function startWithStep(resourceOptions, invoke, stepOptions = {}, engineOptions = {}) {
  const resource = defineResource({ name: 'bank', ...resourceOptions })
  const step = createStep('call', invoke, { resource, ...stepOptions })
  return startTestEngine({ pipelines: [createPipeline('pay', [step])] }, withFourShards(engineOptions))
}

test('concurrency covers attempts and rollbacks of every pipeline', async () => {
  const counts = { running: 0, highest: 0, total: 0 }
  async function callProvider() {
    counts.highest = Math.max(counts.highest, ++counts.running)
    await sleep(2)
    counts.running--
    counts.total++
  }
  const resource = defineResource({ name: 'bank', concurrency: 3 })
  const call = createStep('call', (s) => callProvider().then(() => s.succeeded()), { resource, rollback: callProvider })
  const client = await startTestEngine(
    {
      pipelines: [
        createPipeline('pay', [call, call]),
        createPipeline('fail', [call, createStep('no', (s) => s.failed('No'))]),
      ],
    },
    withFourShards(),
  )
  await repeat(40, (index) => client.runTransaction(index % 2 ? 'pay' : 'fail', {}, {}, `owner${index % 3}`))
  expect(counts).toMatchObject({ total: 80, running: 0 })
  expect(counts.highest).toBeLessThanOrEqual(3)
  await waitUntilIdle(client)
  expect((await client.stats()).resources).toEqual([
    { name: 'bank', running: 0, waiting: 0, circuitBreaker: 'closed', pausedUntil: null },
  ])
})

test('a permit that waits for a runner still counts against the rate', async () => {
  const times = []
  let hasRunners = true
  const invoke = (s) => (times.push(s.now), s.retryCounter === 0 ? s.retry({ wakeSwitch: 'go' }) : s.succeeded())
  const client = await startWithStep(
    { rate: 5, per: '1m' },
    invoke,
    {},
    { shouldInvoke: ({ pool }) => pool !== 'steps' || hasRunners },
  )
  const txIds = await repeat(10, () => client.startTransaction('pay'))
  await advanceAndSettle(client, '61s')
  await advanceAndSettle(client, '61s')
  await waitUntil('the runners have exited', async () => (await client.stats()).nodeGroups[0].runners === 0)
  hasRunners = false
  for (const txId of txIds) await client.setSwitch(txId, 'go', 1)
  await client.advanceClock('5m')
  hasRunners = true
  for (const shard of [0, 1, 2, 3]) client.runWorker({ pool: 'steps', nodeGroup: 'master', shard })
  await waitUntilIdle(client)
  expect(times).toHaveLength(15)
  await advanceAndSettle(client, '61s')
  expect(times).toHaveLength(20)
  for (let index = 5; index < 20; index++) expect(times[index] - times[index - 5]).toBeGreaterThanOrEqual(60_000)
})

test('a long run occupies the rate only for one period', async () => {
  const barrier = createBarrier()
  let runCount = 0
  const client = await startWithStep(
    { rate: 2, per: 100 },
    (s) => (runCount++, barrier.pass().then(() => s.succeeded())),
  )
  await repeat(6, () => client.startTransaction('pay'))
  await waitUntil('all are running', () => runCount === 6)
  expect((await client.stats()).resources[0].running).toBe(6)
  barrier.open()
})

test('owners are served round-robin, and a cancelled waiter uses none of the rate', async () => {
  const owners = []
  const client = await startWithStep({ rate: 2, per: '1h' }, (s) => (owners.push(s.owner), s.succeeded()))
  await repeat(2, () => client.runTransaction('pay'))
  const cancelledIds = await repeat(5, () => client.startTransaction('pay'))
  await waitUntilIdle(client)
  await repeat(20, () => client.startTransaction('pay'))
  await waitUntilIdle(client)
  const txId = await client.startTransaction('pay', {}, {}, 'globex')
  await client.waitForState(txId, ({ current }) => current.waitingFor?.type === 'resource')
  for (const cancelledId of cancelledIds) await client.cancel(cancelledId).then(() => client.result(cancelledId))
  await advanceAndSettle(client, '61m')
  expect(owners.slice(2).toSorted()).toEqual(['acme', 'globex'])
})

test('the circuit breaker opens, rotates its probes without using attempts, and closes', async () => {
  let isDown = true
  const calledIds = []
  const invoke = (s) => (calledIds.push(s.txId), isDown ? Promise.reject(new Error('503')) : s.succeeded())
  const circuitBreaker = { failureThreshold: 3, resetTimeout: '1h' }
  const client = await startWithStep({ circuitBreaker }, invoke, { attempts: 2, backoff: { initial: '1m' } })
  const txIds = await repeat(4, () => client.startTransaction('pay'))
  await advanceAndSettle(client, '2m')
  expect((await client.stats()).resources[0]).toMatchObject({ circuitBreaker: 'open', waiting: 4 })
  calledIds.length = 0
  for (let probeCount = 1; probeCount <= 8; probeCount++) {
    await advanceAndSettle(client, '61m')
    expect(calledIds).toHaveLength(probeCount)
  }
  expect(new Set(calledIds.slice(0, 4))).toEqual(new Set(txIds))
  isDown = false
  await advanceAndSettle(client, '61m')
  expect(await Promise.all(txIds.map(client.waitForFinalStatus))).toEqual(Array(4).fill('success'))
  expect((await client.stats()).resources[0].circuitBreaker).toBe('closed')
})

test('one transaction that keeps throwing does not open the breaker', async () => {
  const stepOptions = { attempts: 5, backoff: { initial: 1, max: 1 } }
  const client = await startWithStep(
    { circuitBreaker: { failureThreshold: 2 } },
    () => Promise.reject(new Error('Bad row')),
    stepOptions,
  )
  expect((await client.runTransaction('pay')).metadata.status).toBe('stuck')
  expect((await client.stats()).resources[0].circuitBreaker).toBe('closed')
})

test('pauseResource delays every transaction of the resource', async () => {
  let runCount = 0
  const client = await startWithStep({ concurrency: 1 }, (s) =>
    runCount++ === 0 ? s.retry({ after: '10m', pauseResource: true }) : s.succeeded(),
  )
  await repeat(5, () => client.startTransaction('pay'))
  await advanceAndSettle(client, '9m')
  expect(runCount).toBe(1)
  expect((await client.stats()).resources[0].pausedUntil).toEqual(expect.any(Number))
  await advanceAndSettle(client, '2m')
  expect(runCount).toBe(6)
})

test.each([{ transactionType: 'pay' }, { resource: 'bank' }])(
  'a pause of %j lets the running step finish, begins no other, and survives a deploy',
  async (target) => {
    const barrier = createBarrier()
    const runs = []
    const resource = defineResource({ name: 'bank' })
    const first = createStep(
      'first',
      (s) => (runs.push('first'), barrier.pass().then(() => s.succeeded())),
      target.resource ? { resource } : {},
    )
    const second = createStep(
      'second',
      (s) => (runs.push('second'), s.succeeded()),
      target.resource ? { resource } : {},
    )
    const definition = {
      settings: { deepSleepAfter: 0 },
      pipelines: [createPipeline('pay', [first, second]), createPipeline('other', [awaitGo])],
    }
    const client = await startTestEngine(definition, withFourShards())
    const runningId = await client.startTransaction('pay')
    await barrier.reached
    await client.pause(target)
    barrier.open()
    const [cancelledId, ...txIds] = await repeat(6, () => client.startTransaction('pay'))
    await client.deploy(definition)
    await client.waitUntilAsleep(await client.startTransaction('other'))
    await client.waitUntilArchived(runningId)
    await client.cancel(cancelledId)
    expect(await client.waitForFinalStatus(cancelledId)).toBe('cancelled')
    await advanceAndSettle(client, '1d')
    expect(runs).toEqual(['first'])
    expect(Object.values((await client.stats()).paused).flat()).toEqual(Object.values(target))
    await client.unpause(target)
    expect(await Promise.all([runningId, ...txIds].map(client.waitForFinalStatus))).toEqual(Array(6).fill('success'))
    expect((await client.stats()).paused).toEqual({ transactionTypes: [], resources: [] })
    await expect(client.pause({ resource: 'misspelt' })).rejects.toMatchObject({ code: 'not_found' })
  },
)

test("starts that accumulate during a pause keep to their throttle's rate", async () => {
  let runCount = 0
  const step = createStep('call', (s) => (runCount++, s.succeeded()))
  const client = await startTestEngine({
    pipelines: [createPipeline('pay', [step], { throttle: { rate: 2, per: '1h' } })],
  })
  await client.pause({ transactionType: 'pay' })
  await repeat(6, () => client.startTransaction('pay'))
  for (let hour = 0; hour < 4; hour++) await advanceAndSettle(client, '61m')
  await client.unpause({ transactionType: 'pay' })
  await waitUntilIdle(client)
  expect(runCount).toBe(2)
})

test.each([
  ['raises its rate', { name: 'bank', rate: 100, per: '1h' }],
  ['renames it', { name: 'other' }],
  ['removes it', undefined],
])('a deploy that %s releases the waiters of a resource', async (_, options) => {
  const invoke = (s) => s.succeeded()
  const client = await startWithStep({ rate: 1, per: '1h' }, invoke)
  const txIds = await repeat(10, () => client.startTransaction('pay'))
  await waitUntilIdle(client)
  await client.deploy({
    pipelines: [createPipeline('pay', [createStep('call', invoke, options && { resource: defineResource(options) })])],
  })
  expect(await Promise.all(txIds.map(client.waitForFinalStatus))).toEqual(Array(10).fill('success'))
})
