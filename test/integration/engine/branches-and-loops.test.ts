import { expect, test } from 'vitest'
import * as z from 'zod'
import { awaitGo, createPipeline, createStep, startTestEngine } from '../../support/engine.ts'
import { waitUntil } from '../../support/servers.ts'

const decline = createStep('decline', (s) => s.failed('Declined'))

async function startOrder(laterSteps = [], stockOptions = {}) {
  const ledger = []
  const reserve = createStep('reserve', (s) => (ledger.push('reserve'), s.succeeded({ bin: 'A1' })), {
    rollback: () => void ledger.push('release'),
    ...stockOptions,
  })
  const hold = createStep(
    'hold',
    async (s) => ((await s.getSwitch('go')) ? s.succeeded('held') : s.retry({ wakeSwitch: 'go' })),
    {
      rollback: () => void ledger.push('unhold'),
      abandon: () => void ledger.push('abandon hold'),
    },
  )
  const score = createStep('score', (s) =>
    s.input.go === 'reject' ? s.failed('Too risky') : s.succeeded({ score: 3 }),
  )
  const branches = {
    stock: createPipeline('stock', [reserve]),
    funds: createPipeline('funds', [hold]),
    fraud: createPipeline('fraud', [awaitGo, score]),
  }
  const client = await startTestEngine({
    settings: { evictAfter: 0 },
    pipelines: [createPipeline('order', [{ stepType: 'util/branches', branches }, ...laterSteps])],
  })
  const txId = await client.startTransaction('order', { amount: 5, fraud: 'replaced' })
  const childIds = await waitUntil('two branches sleep and one has finished', async () => {
    const { transactions } = await client.list({ parent: txId })
    const statuses = transactions.map(({ metadata }) => metadata.status).join()
    return (
      statuses === 'sleeping,sleeping,success' &&
      Object.fromEntries(transactions.map(({ metadata }) => [metadata.transactionType, metadata.txId]))
    )
  })
  return { client, txId, childIds, ledger }
}

test("the output is the input with each branch's output under its name", async () => {
  const { client, txId, childIds } = await startOrder()
  await client.setSwitch(childIds.fraud, 'go', 'accept')
  await client.setSwitch(childIds.funds, 'go', true)
  expect((await client.result(txId)).data).toEqual({
    amount: 5,
    stock: { bin: 'A1' },
    funds: 'held',
    fraud: { score: 3 },
  })
})

test('a failed branch cancels the unfinished ones and rolls back the finished ones', async () => {
  const { client, txId, childIds, ledger } = await startOrder()
  await client.setSwitch(childIds.fraud, 'go', 'reject')
  expect((await client.result(txId)).metadata).toMatchObject({
    status: 'failed',
    completionNote: 'The branch "fraud" ended failed: Too risky',
  })
  expect(ledger).toEqual(['reserve', 'abandon hold', 'release'])
})

test('a later failure rolls back every branch', async () => {
  const { client, txId, childIds, ledger } = await startOrder([decline])
  for (const childId of [childIds.fraud, childIds.funds]) await client.setSwitch(childId, 'go', true)
  expect(await client.waitForFinalStatus(txId)).toBe('failed')
  expect(ledger.toSorted()).toEqual(['release', 'reserve', 'unhold'])
})

test('a cancel of the parent undoes its branches', async () => {
  const { client, txId, ledger } = await startOrder()
  await client.cancel(txId)
  expect(await client.waitForFinalStatus(txId)).toBe('cancelled')
  expect(ledger).toEqual(['reserve', 'abandon hold', 'release'])
})

test('a failure beside an irreversible branch is stuck', async () => {
  const { client, txId, childIds, ledger } = await startOrder([], { irreversible: true, rollback: undefined })
  await client.setSwitch(childIds.fraud, 'go', 'reject')
  expect((await client.result(txId)).metadata).toMatchObject({
    status: 'stuck',
    completionNote: expect.stringMatching(/irreversible.*"fraud"/),
  })
  expect(ledger).not.toContain('release')
})

test('branches fail on an input that is not an object', async () => {
  const branches = { only: createPipeline('only', [decline]) }
  const client = await startTestEngine({
    pipelines: [createPipeline('order', [{ stepType: 'util/branches', branches }])],
  })
  expect((await client.runTransaction('order', [1])).metadata.completionNote).toMatch(/need an object/)
})

function createLoopApp({ laterSteps = [], ...loopOptions } = {}) {
  const ledger = []
  const bill = createStep(
    'bill',
    async (s) => {
      const key = await s.once('charge', ({ idempotencyKey }) => idempotencyKey)
      ledger.push(['charge', s.input.month, key])
      return s.succeeded({
        ...s.input,
        month: s.input.month + 1,
        isActive: s.input.isActive === 'yes' ? 'yes' : s.input.month + 1 < s.input.last,
      })
    },
    { rollback: (s) => void ledger.push(['refund', s.input.month, s.recall('charge')]) },
  )
  const period = createPipeline('period', [bill], { input: z.looseObject({ month: z.number().default(0) }) })
  const loop = { stepType: 'util/loop', pipeline: period, while: 'isActive', ...loopOptions }
  return { ledger, definition: { pipelines: [createPipeline('subscription', [loop, ...laterSteps])] } }
}

test('each iteration has its own once values, and the flow shows each', async () => {
  const { ledger, definition } = createLoopApp()
  const client = await startTestEngine(definition)
  const { metadata, data } = await client.runTransaction('subscription', { last: 3 })
  expect(data).toEqual({ month: 3, last: 3, isActive: false })
  expect(new Set(ledger.map(([, , key]) => key)).size).toBe(3)
  const { flow } = await client.state(metadata.txId)
  expect(flow.filter(({ stepType }) => stepType === 'bill').map(({ input }) => input.month)).toEqual([0, 1, 2])
})

test('a failure after a loop rolls back its iterations, newest first, each with its own values', async () => {
  const { ledger, definition } = createLoopApp({ laterSteps: [decline] })
  const client = await startTestEngine(definition)
  expect((await client.runTransaction('subscription', { last: 3 })).metadata.status).toBe('failed')
  expect(ledger.slice(3)).toEqual(
    ledger
      .slice(0, 3)
      .toReversed()
      .map(([, ...rest]) => ['refund', ...rest]),
  )
})

test('a loop is stuck past maxIterations, where a skip ends it, and on a field that is not a boolean', async () => {
  const { ledger, definition } = createLoopApp({ maxIterations: 2 })
  const client = await startTestEngine(definition)
  expect((await client.runTransaction('subscription', { last: 2 })).metadata.status).toBe('success')
  const { metadata } = await client.runTransaction('subscription', { last: 5 })
  expect(metadata).toMatchObject({ status: 'stuck', completionNote: expect.stringMatching(/maxIterations of 2/) })
  await client.skip(metadata.txId, { note: 'Enough' })
  expect((await client.result(metadata.txId)).data).toMatchObject({ month: 2 })
  expect(ledger).toHaveLength(4)
  expect((await client.runTransaction('subscription', { isActive: 'yes' })).metadata.completionNote).toMatch(
    /true or false in "isActive"/,
  )
})

test('nested and consecutive loops each count their own iterations', async () => {
  const createCounter = (field, limit) =>
    createStep(field, (s) => {
      const count = ((s.input[field] ?? 0) + 1) % limit
      return s.succeeded({ ...s.input, [field]: count, again: count > 0, total: s.input.total + 1 })
    })
  const createLoop = (pipeline) => ({ stepType: 'util/loop', pipeline, while: 'again', maxIterations: 3 })
  const inner = createLoop(createPipeline('inner', [createCounter('inner', 3)]))
  const outer = createLoop(createPipeline('outer', [inner, createCounter('outer', 2)]))
  const client = await startTestEngine({ pipelines: [createPipeline('run', [outer, inner])] })
  expect((await client.runTransaction('run', { total: 0 })).data.total).toBe(2 * (3 + 1) + 3)
})
