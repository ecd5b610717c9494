import { expect, test } from 'vitest'
import { awaitGo, createBarrier, createPipeline, createStep, startTestEngine } from '../../support/engine.ts'
import { waitUntil } from '../../support/servers.ts'

function createFanOut(name, pipeline, options = {}, laterSteps = []) {
  const step = { stepType: 'util/parallel', pipeline, over: 'items', onFailure: 'continue', ...options }
  return createPipeline(name, [step, ...laterSteps])
}

const createItems = (length, item = {}) => ({ items: Array.from({ length }, () => item) })

function waitForCounts(client, expected) {
  return waitUntil(`the counts are ${JSON.stringify(expected)}`, async () => {
    const { counts } = await client.stats()
    return Object.entries(expected).every(([status, count]) => counts[status] === count)
  })
}

test('aborting a parent aborts its sleeping, stuck and nested children, and a running one after its step', async () => {
  const barrier = createBarrier()
  const paidIds = []
  const wait = createStep('wait', async (s) => {
    if (s.input === 'running') return barrier.pass().then(() => s.succeeded())
    return s.input === 'stuck' ? s.stuck('No') : s.retry({ after: '1h' })
  })
  const row = createPipeline('row', [wait, createStep('pay', (s) => (paidIds.push(s.txId), s.succeeded()))])
  const client = await startTestEngine({ pipelines: [createFanOut('outer', createFanOut('inner', row))] })
  const txId = await client.startTransaction('outer', { items: [{ items: ['sleeping', 'stuck', 'running'] }] })
  await waitForCounts(client, { sleeping: 3, stuck: 1, running: 1 })
  await barrier.reached
  await client.abort(txId, 'Wrong file')
  expect((await client.stats()).counts).toMatchObject({ aborted: 4, running: 1 })
  barrier.open()
  await waitForCounts(client, { aborted: 5 })
  expect(paidIds).toEqual([])
})

test('stuck children do not count against concurrency', async () => {
  const row = createPipeline('row', [createStep('check', (s) => (s.input < 4 ? s.stuck('No') : s.succeeded()))])
  const client = await startTestEngine({ pipelines: [createFanOut('batch', row, { concurrency: 2 })] })
  const txId = await client.startTransaction('batch', { items: [0, 1, 2, 3, 4, 5, 6] })
  await waitForCounts(client, { stuck: 4, success: 3 })
  const { transactions } = await client.list({ parent: txId, status: 'stuck' })
  for (const { metadata } of transactions) await client.skip(metadata.txId, { note: 'Paid manually' })
  expect((await client.result(txId)).data.results.map(({ status }) => status)).toEqual(Array(7).fill('success'))
})

test.each([
  ['passes to the next step', 12, [createStep('count', (s) => s.succeeded(s.input.results.length))], 'success'],
  ['is the result', 6, [], 'success'],
  ['is too large for a result', 12, [], 'stuck'],
  ['is too large for the state', 70, [awaitGo], 'stuck'],
])('a collected output that %s', { timeout: 60_000 }, async (_, itemCount, laterSteps, expectedStatus) => {
  const row = createPipeline('row', [createStep('render', (s) => s.succeeded('x'.repeat(500_000)))])
  const client = await startTestEngine({ pipelines: [createFanOut('batch', row, { collect: true }, laterSteps)] })
  const { metadata, data } = await client.runTransaction('batch', createItems(itemCount))
  expect(metadata.status).toBe(expectedStatus)
  if (expectedStatus === 'stuck') expect(metadata.completionNote).toMatch(/the limit is (4|32) MiB/)
  else expect(data.results?.length ?? data).toBe(itemCount)
})
