import { expect, onTestFinished, test, vi } from 'vitest'
import { LeaseLostError } from '../../../shared/redis/errors.ts'
import { Lease } from '../../../shared/redis/scripts/lease.ts'
import { runMaintenanceTask } from '../../../shared/redis/scripts/workers.ts'
import { awaitGo, createBarrier, createPipeline, createStep, startTestEngine } from '../../support/engine.ts'
import { createTestRedisOptions, waitUntil } from '../../support/servers.ts'

const stepsRequest = { pool: 'steps', nodeGroup: 'master', shard: 0 }

/** Starts an engine in which the test is the only runner, until it calls `startRunners`. */
async function startWithoutRunners(steps) {
  let hasRunners = false
  const client = await startTestEngine(
    { pipelines: [createPipeline('work', steps)] },
    { redis: { ...createTestRedisOptions(), shards: 1 }, shouldInvoke: ({ nodeGroup }) => !nodeGroup || hasRunners },
  )
  const { store } = client.engine
  let runnerCount = 0

  /** Claims as a runner that then crashes, and waits until its lease has been reclaimed. */
  async function claimAndCrash(pool = 'steps') {
    const lease = new Lease(store, 0, `crashed-${runnerCount++}`)
    const heartbeat = { pool: `${pool}:master`, sequence: 1, mode: 'work' }
    const { transactions } = await lease.claim(heartbeat, { leaseMs: 1, capacity: 100 })
    await store.connection.send((redis) => redis.del(store.getKey(0, `pool:${pool}:master`)), 1000)
    await waitUntil('the lease is reclaimed', async () => {
      await runMaintenanceTask(store, 0, 'reclaim')
      return (await client.stats()).counts.running === 0
    })
    return { lease, txIds: transactions.map(({ fields }) => fields.get('txId')) }
  }

  function startRunners(pool) {
    hasRunners = true
    client.runWorker({ ...stepsRequest, pool })
  }
  return { client, claimAndCrash, startRunners }
}

test('a stale runner changes nothing, and cannot renew its lease', async () => {
  const { client, claimAndCrash, startRunners } = await startWithoutRunners([awaitGo])
  const txId = await client.startTransaction('work')
  await client.setSwitch(txId, 'go', 1)
  const { lease } = await claimAndCrash()
  const stateBefore = await client.state(txId)
  const changes = { txId, appends: false, packed: '\x1fstatus\x1ffailed', deleted: [] }
  const none = new Map()
  const pipeline = { name: 'work', plan: '', nodeGroup: 'master' }
  const calls = {
    acknowledgeSwitch: [txId, 'go'],
    setOwnSwitch: [txId, 'other', { text: '1', digest: '1' }],
    reportProgress: [txId, '1'],
    write: [changes, undefined, true],
    commit: [{ ...changes, action: { type: 'finish', status: 'failed' }, byteCount: 0, readSwitches: none }],
    finish: [
      {
        id: '1',
        transactions: [changes],
        rows: '',
        index: '',
        counts: none,
        minuteCounts: none,
        usage: none,
        replies: none,
      },
    ],
    startChildren: [txId, { entry: 1, concurrency: 1, pipeline, fields: none, items: [{ random: '0', input: '1' }] }],
    undoChildren: [txId, 1, 1, 1],
    renew: [1000],
    claim: [
      { pool: 'steps:master', sequence: 2, mode: 'work' },
      { leaseMs: 1000, capacity: 100 },
    ],
  }
  for (const [method, args] of Object.entries(calls)) {
    const error = await lease[method](...args).catch((rejection) => rejection)
    expect(error, method).toBeInstanceOf(LeaseLostError)
    expect(error.cause, method).toBeUndefined()
  }
  expect(await client.state(txId)).toEqual(stateBefore)
  expect(stateBefore.switches.go.unacknowledged).toBe(true)
  startRunners('steps')
  expect((await client.result(txId)).data).toEqual({ go: 1 })
})

const reportCrash = (s) => s.once('call', ({ maybeRan }) => [s.wokeBy, maybeRan]).then(s.succeeded)

test.each([
  [2, { metadata: { status: 'success' }, data: ['crash', true] }],
  [1, { metadata: { status: 'stuck' } }],
])('a crash uses one of %d attempts, and the next sees that its call may have run', async (attempts, expected) => {
  const { client, claimAndCrash, startRunners } = await startWithoutRunners([
    createStep('report', reportCrash, { attempts }),
  ])
  const txId = await client.startTransaction('work')
  await claimAndCrash()
  startRunners('steps')
  expect(await client.result(txId)).toMatchObject(expected)
})

test.each([{ rollback() {} }, { abandon() {} }, { irreversible: true }])(
  'after a crash, a step with %o runs no sooner than its settleTime',
  async (options) => {
    const step = createStep('report', reportCrash, { ...options, settleTime: '3m' })
    const { client, claimAndCrash, startRunners } = await startWithoutRunners([step])
    const txId = await client.startTransaction('work')
    const crashedAt = Date.now()
    await claimAndCrash()
    startRunners('steps')
    const { retry } = await client.waitForState(txId, (state) => state.transactionData.status === 'sleeping')
    expect(retry.wakeTime - crashedAt).toBeGreaterThanOrEqual(180_000 - 5)
    await client.advanceClock('181s')
    expect((await client.result(txId)).data).toEqual(['crash', true])
  },
)

test('after repeated crashes transactions run in smaller groups, and only one that crashes alone loses attempts', async () => {
  const { client, claimAndCrash, startRunners } = await startWithoutRunners([
    createStep('pass', (s) => s.succeeded(), { attempts: 2 }),
  ])
  const txIds = await Promise.all(Array.from({ length: 20 }, () => client.startTransaction('work')))
  const groups = [await claimAndCrash(), await claimAndCrash()]
  for (let crashCount = 0; crashCount < 8; crashCount++) groups.push(await claimAndCrash('quarantine'))
  expect(groups.map((group) => group.txIds.length)).toEqual([20, 20, 16, 4, 4, 4, 4, 4, 4, 1])
  startRunners('quarantine')
  const statuses = await Promise.all(txIds.map(client.waitForFinalStatus))
  expect(statuses).toEqual(txIds.map((txId) => (txId === groups.at(-1).txIds[0] ? 'stuck' : 'success')))
})

test('an old runner requeues a step type that only the new release has', async () => {
  let hasRunners = false
  const client = await startTestEngine(
    { pipelines: [createPipeline('work', [awaitGo])] },
    { redis: { ...createTestRedisOptions(), shards: 1 }, shouldInvoke: ({ pool }) => pool !== 'steps' || hasRunners },
  )
  const oldEngine = client.engine
  await client.deploy({ pipelines: [createPipeline('work', [createStep('newer', (s) => s.succeeded('newer'))])] })
  const txId = await client.startTransaction('work')
  await client.runWorker(stepsRequest, oldEngine)
  expect((await client.state(txId)).current.attempts).toBe(0)
  hasRunners = true
  expect((await client.result(txId)).data).toBe('newer')
})

test('a dropped invocation only delays', { timeout: 30_000 }, async () => {
  let requestCount = 0
  const client = await startTestEngine(
    { pipelines: [createPipeline('work', [createStep('pass', (s) => s.succeeded())])] },
    { shouldInvoke: ({ pool }) => pool !== 'steps' || requestCount++ > 0 },
  )
  expect((await client.runTransaction('work')).metadata.status).toBe('success')
  expect(requestCount).toBe(2)
})

test('a runner that was full reports its capacity again before it waits for a signal', async () => {
  const barrier = createBarrier()
  const blocked = createStep('blocked', (s) => barrier.pass().then(() => s.succeeded()))
  const client = await startTestEngine(
    { pipelines: [createPipeline('work', [blocked])] },
    { redis: { ...createTestRedisOptions(), shards: 1 }, shouldInvoke: ({ pool }) => pool !== 'steps' },
  )
  const txIds = await Promise.all(Array.from({ length: 32 }, () => client.startTransaction('work')))
  const smallEngine = client.createEngine(await client.engine.app(), { memoryBytes: 64 * 2 ** 20 })
  const claim = vi.spyOn(Lease.prototype, 'claim')
  onTestFinished(() => claim.mockRestore())
  void client.runWorker(stepsRequest, smallEngine)
  await barrier.reached
  barrier.open()
  await Promise.all(txIds.map(client.waitForFinalStatus))
  await waitUntil('it has claimed twice', () => claim.mock.calls.length >= 2)
  const [[, firstLimits], [, , secondWait]] = claim.mock.calls
  expect(firstLimits.capacity).toBe(32)
  expect(secondWait).toBeUndefined()
})
