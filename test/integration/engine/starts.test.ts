import { expect, test } from 'vitest'
import { createPipeline, createStep, startTestEngine } from '../../support/engine.ts'
import { createTestRedisOptions } from '../../support/servers.ts'

const echo = createPipeline('echo', [createStep('pass', (s) => s.succeeded())])

test('a step starts one transaction for each name, even if an earlier run did not store its txId', async () => {
  let runCount = 0
  const spawn = createStep(
    'spawn',
    async (s) => {
      // The first run makes the start that the engine would make, and fails as if it had crashed before storing it.
      if (runCount++ === 0) {
        const externalId = `step:${s.idempotencyKey('startTransaction:a')}`
        await client.startTransaction('echo', { run: 'first' }, { externalId }, s.owner)
        throw new Error('Injected')
      }
      const txIds = [
        await s.startTransaction('a', { transactionType: echo, data: { run: runCount } }),
        await s.startTransaction('b', { transactionType: 'echo', metadata: { externalId: 'own' } }),
      ]
      return s.retryCounter === 0 ? s.retry({ after: 0 }) : s.succeeded(txIds)
    },
    { backoff: { initial: 1 } },
  )
  const client = await startTestEngine({ pipelines: [createPipeline('order', [spawn]), echo] })
  const { data } = await client.runTransaction('order', {}, {}, 'globex')
  expect(await client.result(data[0])).toMatchObject({ metadata: { owner: 'globex' }, data: { run: 'first' } })
  expect(await client.find('globex', 'own')).toBe(data[1])
  expect((await client.list({ transactionType: 'echo' })).transactions).toHaveLength(2)
  expect((await client.state(data[1])).parent).toBeNull()
})

test('a batch gives a result for each item in order, and is safe to repeat', async () => {
  const redis = { ...createTestRedisOptions(), shards: 4 }
  const client = await startTestEngine({ settings: { evictAfter: 0 }, pipelines: [echo] }, { redis })
  const createStart = (externalId, data = externalId) => ({
    owner: 'acme',
    transactionType: 'echo',
    data,
    metadata: { externalId },
  })
  const valid = Array.from({ length: 993 }, (_, index) => createStart(index))
  const requests = [
    ...valid,
    createStart(0),
    createStart(1, 'other data'),
    createStart(undefined, 1),
    createStart('nan', NaN),
    { ...createStart('type'), transactionType: 'unknown' },
    { ...createStart('owner'), owner: undefined },
    null,
  ]
  const { results } = await client.startBatch(requests)
  const txIds = results.slice(0, 994).map(({ summary }) => summary.metadata.txId)
  expect(results.slice(0, 993).map(({ summary }) => summary.metadata.externalId)).toEqual(
    valid.map((_, index) => String(index)),
  )
  expect(txIds[993]).toBe(txIds[0])
  expect(results.slice(994).map(({ error }) => error.code)).toEqual([
    'external_id_conflict',
    'invalid_request',
    'invalid_request',
    'unknown_transaction_type',
    'invalid_request',
    'invalid_request',
  ])
  await client.waitUntilArchived(txIds[992])
  const repeated = await client.startBatch(valid)
  expect(repeated.results.map(({ summary }) => summary.metadata.txId)).toEqual(txIds.slice(0, 993))
  await expect(client.startBatch([...requests, null])).rejects.toMatchObject({ code: 'limit_exceeded' })
})
