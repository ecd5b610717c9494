import { expect, test } from 'vitest'
import { createTestRedisOptions, waitUntil } from '../../support/servers.ts'
import { awaitGo, createBarrier, createPipeline, startTestEngine, createStep } from '../../support/engine.ts'

const withFourShards = () => ({ redis: { ...createTestRedisOptions(), shards: 4 } })
const repeatConcurrently = (count, create) => Promise.all(Array.from({ length: count }, (_, n) => create(n)))

function createMeasuredStep() {
  const observed = { runningCount: 0, maxRunningCount: 0, owners: [] }
  const measuredStep = createStep('measured', async (s) => {
    observed.owners.push(s.owner)
    observed.maxRunningCount = Math.max(observed.maxRunningCount, ++observed.runningCount)
    await observed.barrier?.pass()
    await s.getSwitch('anything')
    observed.runningCount--
    return s.succeeded()
  })
  return { observed, measuredStep }
}

test('a concurrency limit applies across shards, and sleepers do not count', async () => {
  const { observed, measuredStep } = createMeasuredStep()
  observed.barrier = createBarrier()
  const client = await startTestEngine(
    { pipelines: [createPipeline('narrow', [measuredStep, awaitGo, measuredStep], { throttle: { concurrency: 3 } })] },
    withFourShards(),
  )
  const txIds = await repeatConcurrently(40, () => client.startTransaction('narrow'))
  await waitUntil('three run', () => observed.runningCount === 3)
  expect((await client.stats()).counts).toMatchObject({ running: 3, queued: 37 })
  observed.barrier.open()
  for (const txId of txIds) await client.waitUntilAsleep(txId)
  await Promise.all(txIds.map((txId) => client.setSwitch(txId, 'go', 1)))
  for (const txId of txIds) expect(await client.waitForFinalStatus(txId)).toBe('success')
  expect(observed.maxRunningCount).toBe(3)
})

test('a rate applies to each owner across shards, and a cancel does not wait for it', async () => {
  const { observed, measuredStep } = createMeasuredStep()
  const client = await startTestEngine(
    { pipelines: [createPipeline('slow', [measuredStep], { throttle: { rate: 2, per: '1h', by: 'owner' } })] },
    withFourShards(),
  )
  const txIds = await repeatConcurrently(6, () => client.startTransaction('slow'))
  await client.runTransaction('slow', {}, {}, 'globex')
  const waitForSuccesses = (count) =>
    waitUntil('successes', async () => (await client.stats()).counts.success === count)
  await waitForSuccesses(3)
  await client.advanceClock('59m')
  const [waiting] = (await client.list({ status: 'queued' })).transactions
  expect((await client.state(waiting.metadata.txId)).current.throttledBy).toBe('slow acme')
  await client.cancel(waiting.metadata.txId)
  expect(await client.waitForFinalStatus(waiting.metadata.txId)).toBe('cancelled')
  expect(observed.owners.length).toBe(3)
  await client.advanceClock('1m')
  await waitUntil('the next period', () => observed.owners.length >= 4)
  await client.advanceClock('1h')
  await Promise.all(txIds.map((txId) => client.result(txId)))
  expect(observed.owners).toHaveLength(6)
})

test('a throttle on a child pipeline applies to inline and to parallel children', async () => {
  const { observed, measuredStep } = createMeasuredStep()
  const client = await startTestEngine(
    {
      pipelines: [
        createPipeline('inline', [
          { stepType: 'util/child-pipeline', pipeline: 'bank' },
          createStep('after', (s) => s.succeeded()),
        ]),
        createPipeline('bulk', [{ stepType: 'util/parallel', pipeline: 'bank', over: 'items', onFailure: 'continue' }]),
      ],
      childPipelines: [createPipeline('bank', [measuredStep], { throttle: { concurrency: 1 } })],
    },
    withFourShards(),
  )
  await Promise.all([
    repeatConcurrently(10, () => client.runTransaction('inline')),
    repeatConcurrently(2, () => client.runTransaction('bulk', { items: [1, 2, 3, 4, 5] })),
  ])
  expect(observed.owners.length).toBe(20)
  expect(observed.maxRunningCount).toBe(1)
})

test('a deploy that removes a throttle releases its waiting transactions', async () => {
  const { measuredStep } = createMeasuredStep()
  const client = await startTestEngine({
    pipelines: [createPipeline('slow', [measuredStep], { throttle: { rate: 1, per: '1d' } })],
  })
  const txIds = await repeatConcurrently(300, () => client.startTransaction('slow'))
  await client.deploy({ pipelines: [createPipeline('slow', [measuredStep])] })
  for (const txId of txIds) expect(await client.waitForFinalStatus(txId)).toBe('success')
})

test.each([
  ['the queue', {}, 128],
  ['a throttle', { throttle: { concurrency: 1 } }, 3],
])("one owner's backlog in %s does not delay another owner", async (_, options, maxIndex) => {
  const { observed, measuredStep } = createMeasuredStep()
  let hasWorkers = false
  const client = await startTestEngine(
    { pipelines: [createPipeline('work', [measuredStep], options)] },
    { redis: { ...createTestRedisOptions(), shards: 1 }, shouldInvoke: () => hasWorkers },
  )
  await repeatConcurrently(500, () => client.startTransaction('work'))
  const txId = await client.startTransaction('work', {}, {}, 'globex')
  hasWorkers = true
  client.runWorker({ pool: 'steps', nodeGroup: 'master', shard: 0 })
  await client.result(txId)
  expect(observed.owners.indexOf('globex')).toBeLessThan(maxIndex)
})

test('a thousand transactions need only a few invocations', async () => {
  const client = await startTestEngine(
    { pipelines: [createPipeline('work', [createMeasuredStep().measuredStep])], settings: { linger: '1m' } },
    { redis: { ...createTestRedisOptions(), shards: 1 } },
  )
  await client.runTransaction('work')
  const before = client.invocationRequests.length
  await repeatConcurrently(20, async () => {
    for (let n = 0; n < 50; n++) await client.runTransaction('work')
  })
  expect(client.invocationRequests.slice(before).filter(({ pool }) => pool === 'steps').length).toBeLessThanOrEqual(2)
})

test('after a single transaction every worker exits, and the schedule archives it', async () => {
  const invocations = []
  const client = await startTestEngine(
    { pipelines: [createPipeline('work', [createMeasuredStep().measuredStep])] },
    {
      redis: { ...createTestRedisOptions(), shards: 1 },
      shouldInvoke: (request) => (invocations.push(client.runWorker(request)), false),
    },
  )
  const txIds = []
  for (let round = 0; round < 2; round++) {
    const before = client.invocationRequests.length
    txIds.push((await client.runTransaction('work')).metadata.txId)
    while (invocations.length > 0) await invocations.shift()
    expect(client.invocationRequests.slice(before).map(({ pool }) => pool)).toEqual(
      expect.arrayContaining(['steps', 'sweeper']),
    )
  }
  await client.advanceClock('1m')
  const archive = await client.engine.archive()
  await waitUntil('they are archived', async () => (await archive.readSummaries(txIds)).size === 2)
})
