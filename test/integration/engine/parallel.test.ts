import { expect, test } from 'vitest'
import { pruneArchive } from '../../../shared/operations/prune.ts'
import { waitUntil } from '../../support/servers.ts'
import { awaitGo, createPipeline, startTestEngine, createStep } from '../../support/engine.ts'

const createRange = (count) => Array.from({ length: count }, (_, n) => n)

async function startBatch(options, { after = [], item = [], settings = {}, stepOptions = {} } = {}) {
  const undone = []
  const started = []
  const double = createStep(
    'double',
    (s) => (started.push(s.input), s.input < 0 ? s.failed('negative') : s.succeeded(s.input * 2)),
    {
      rollback: (s) => undone.push([s.input, s.output]),
      ...stepOptions,
    },
  )
  const client = await startTestEngine({
    settings,
    pipelines: [
      createPipeline('batch', [{ stepType: 'util/parallel', pipeline: 'item', over: 'items', ...options }, ...after]),
    ],
    childPipelines: [createPipeline('item', [double, ...item])],
  })
  return { client, undone, started }
}

test('children start in item order, and their results have that order', async () => {
  const { client, started } = await startBatch({ onFailure: 'continue', collect: true, concurrency: 7 })
  const items = [...createRange(150), -1]
  const { metadata, data } = await client.runTransaction('batch', { keep: 1, items })
  expect(started).toEqual(items)
  expect(Object.keys(data)).toEqual(['keep', 'results'])
  expect(data.results.map((result) => [result.status, result.data])).toEqual([
    ...createRange(150).map((n) => ['success', n * 2]),
    ['failed', null],
  ])
  const { transactions } = await client.list({ parent: metadata.txId, limit: 200 })
  expect(transactions.map((child) => child.metadata.txId).toReversed()).toEqual(data.results.map(({ txId }) => txId))
})

test('with rollback, a failure starts no more and undoes the rest, newest first', async () => {
  const { client, undone, started } = await startBatch({ onFailure: 'rollback', concurrency: 1 })
  const { metadata } = await client.runTransaction('batch', { items: [1, 2, -1, 4] })
  expect(metadata.status).toBe('failed')
  expect(started).toEqual([1, 2, -1])
  expect(undone).toEqual([
    [2, 4],
    [1, 2],
  ])
  const children = (await client.list({ parent: metadata.txId })).transactions
  expect(children.map((child) => [child.metadata.status, child.data])).toEqual([
    ['failed', null],
    ['cancelled', null],
    ['cancelled', null],
  ])
})

test('a later failure undoes children that have been evicted', async () => {
  const after = [awaitGo, createStep('no', (s) => s.failed('no'))]
  const { client, undone } = await startBatch(
    { onFailure: 'continue', concurrency: 3 },
    { after, settings: { evictAfter: 0, deepSleepAfter: 0 } },
  )
  const txId = await client.startTransaction('batch', { items: [...createRange(8), -1] })
  await client.waitForState(txId, ({ retry }) => retry.wakeSwitch === 'go')
  for (const child of (await client.list({ parent: txId })).transactions)
    await client.waitUntilArchived(child.metadata.txId)
  await client.setSwitch(txId, 'go', 1)
  expect(await client.waitForFinalStatus(txId)).toBe('failed')
  expect(undone.toSorted(([a], [b]) => a - b)).toEqual(createRange(8).map((n) => [n, n * 2]))
})

test('cancelling the parent cancels its unfinished children and undoes its finished ones', async () => {
  const { client, undone, started } = await startBatch({ onFailure: 'continue', concurrency: 2 }, { item: [awaitGo] })
  const txId = await client.startTransaction('batch', { items: [1, 2, 3, 4, 5] })
  const waitForSleepers = (count) =>
    waitUntil('sleepers', async () => {
      const { transactions } = await client.list({ parent: txId, status: 'sleeping' })
      return started.length === count && transactions.length === 2 && transactions
    })
  await client.setSwitch((await waitForSleepers(2))[1].metadata.txId, 'go', 1)
  await waitForSleepers(3)
  await client.cancel(txId)
  expect(await client.waitForFinalStatus(txId)).toBe('cancelled')
  expect(undone.map(([n]) => n).toSorted((a, b) => a - b)).toEqual([1, 2, 3])
  expect((await client.stats()).counts).toMatchObject({ cancelled: 4, success: 0, queued: 0, running: 0, sleeping: 0 })
})

test('children that have passed an irreversible step are never undone', async () => {
  const { client, undone } = await startBatch(
    { onFailure: 'rollback' },
    { stepOptions: { irreversible: true, rollback: undefined } },
  )
  const { metadata } = await client.runTransaction('batch', { items: [1, -1] })
  expect(metadata.status).toBe('stuck')
  expect(undone).toEqual([])
  await expect(client.cancel(metadata.txId)).rejects.toThrow(/irreversible/)
})

test('a child that is aborted after its irreversible step keeps the parent from rolling back', async () => {
  const item = [createStep('notify', (s) => s.aborted('paid, but not notified'))]
  const { client } = await startBatch(
    { onFailure: 'rollback' },
    { item, stepOptions: { irreversible: true, rollback: undefined } },
  )
  expect((await client.runTransaction('batch', { items: [1] })).metadata.status).toBe('stuck')
})

test('a fan-out in which no child passed an irreversible step can still be rolled back', async () => {
  const after = [createStep('no', (s) => s.failed('no'))]
  const { client } = await startBatch(
    { onFailure: 'continue' },
    { after, stepOptions: { irreversible: true, rollback: undefined } },
  )
  const statuses = await Promise.all(
    [[], [-1], [1]].map((items) => client.startTransaction('batch', { items }).then(client.waitForFinalStatus)),
  )
  expect(statuses).toEqual(['failed', 'failed', 'stuck'])
})

test('a fan-out that fails after its parent has passed an irreversible step undoes no child', async () => {
  const undone = []
  const item = createStep('item', (s) => (s.input < 0 ? s.failed('negative') : s.succeeded()), {
    rollback: (s) => undone.push(s.input),
  })
  const fanOut = { stepType: 'util/parallel', pipeline: 'item', over: 'items', onFailure: 'rollback' }
  const client = await startTestEngine({
    pipelines: [
      createPipeline('batch', [createStep('transfer', (s) => s.succeeded(), { irreversible: true }), fanOut]),
    ],
    childPipelines: [createPipeline('item', [item])],
  })
  expect((await client.runTransaction('batch', { items: [1, -1, 3] })).metadata.status).toBe('stuck')
  expect(undone).toEqual([])
})

test('a child whose step became irreversible while its parent slept is not undone by a cancel', async () => {
  const undone = []
  const createDefinition = (irreversible) => ({
    pipelines: [
      createPipeline('batch', [{ stepType: 'util/parallel', pipeline: 'item', over: 'items', onFailure: 'continue' }]),
    ],
    childPipelines: [
      createPipeline('item', [
        createStep('charge', (s) => s.succeeded(), { rollback: (s) => undone.push(s.txId) }),
        awaitGo,
        createStep('payout', (s) => s.succeeded(), { irreversible }),
      ]),
    ],
  })
  const client = await startTestEngine(createDefinition(false))
  const txId = await client.startTransaction('batch', { items: [1, 2] })
  await client.waitUntilAsleep(txId)
  const [unpaid, paid] = (await client.list({ parent: txId })).transactions.map(({ metadata }) => metadata.txId)
  await Promise.all([client.waitUntilAsleep(unpaid), client.waitUntilAsleep(paid)])
  await client.deploy(createDefinition(true))
  await client.setSwitch(paid, 'go', 1)
  await client.result(paid)
  await client.cancel(txId)
  expect(await client.waitForFinalStatus(txId)).toBe('stuck')
  expect(await client.waitForFinalStatus(paid)).toBe('success')
  expect(undone).toEqual([unpaid])
})

test('10,000 items run, one more is stuck, and an input without the list fails', async () => {
  const { client } = await startBatch({ onFailure: 'continue', collect: true })
  expect((await client.runTransaction('batch', { items: createRange(10_000) })).data.results.at(-1).data).toBe(19_998)
  expect((await client.runTransaction('batch', { items: createRange(10_001) })).metadata.completionNote).toMatch(
    /10001 items.*10000/,
  )
  expect((await client.runTransaction('batch', {})).metadata).toMatchObject({
    status: 'failed',
    completionNote: expect.stringMatching(/"items"/),
  })
})

test('retention keeps a family until the hook of each child has run, and then deletes all of it', async () => {
  let isBroken = true
  const pass = createStep('pass', (s) => s.succeeded())
  const onComplete = () => (isBroken ? Promise.reject(new Error('broken')) : undefined)
  const client = await startTestEngine({
    settings: { retention: '30d', evictAfter: 0 },
    pipelines: [
      createPipeline('batch', [{ stepType: 'util/parallel', pipeline: 'item', over: 'items', onFailure: 'continue' }]),
    ],
    childPipelines: [createPipeline('item', [pass], { onComplete })],
  })
  const { metadata, data } = await client.runTransaction('batch', { items: [1] })
  const family = [metadata.txId, data.results[0].txId]
  const archive = await client.engine.archive()
  const countArchived = async () => (await archive.readSummaries(family)).size
  await expect.poll(countArchived).toBe(2)
  await client.advanceClock('31d')
  await pruneArchive(client.engine, client.engine.store.clock.now() - 1000)
  expect(await countArchived()).toBe(2)

  isBroken = false
  await client.advanceClock('1d')
  await waitUntil('the family is deleted', async () => {
    await client.advanceClock('1h')
    return (await countArchived()) === 0
  })
})
