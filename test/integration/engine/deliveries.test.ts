import { once } from 'node:events'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import { expect, onTestFinished, test } from 'vitest'
import { waitUntil } from '../../support/servers.ts'
import { createBarrier, createPipeline, startTestEngine, createStep } from '../../support/engine.ts'

async function startReceiver(getStatusCode) {
  const calls = []
  const server = createServer(async (request, response) => {
    const call = { id: request.headers['webhook-id'], ...(await json(request)) }
    calls.push(call)
    response.writeHead(await getStatusCode(call, calls.length)).end()
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void (server.closeAllConnections(), server.close()))
  return { calls, webhook: `http://127.0.0.1:${server.address().port}/` }
}

const echo = createPipeline('echo', [createStep('pass', (s) => s.succeeded())])

test('a result is retried until its attempts run out, and redeliver sends it again under the same id', async () => {
  const { calls, webhook } = await startReceiver((_, count) => (count <= 2 ? 500 : 204))
  const client = await startTestEngine({ pipelines: [echo], settings: { evictAfter: 0, webhookRetries: ['1h'] } })
  const txId = await client.startTransaction('echo', { n: 1 }, { webhook })
  const waiting = await client.waitForState(txId, (state) => state.webhook.retryCount === 1)
  expect(waiting.webhook).toMatchObject({
    type: 'complete',
    status: 'pending',
    comment: expect.stringContaining('500'),
  })
  expect(waiting.webhook.nextAttempt - waiting.webhook.latestAttempt).toBeGreaterThanOrEqual(3_600_000)
  await client.advanceClock('67m')
  await client.waitForState(txId, (state) => state.webhook.status === 'failed' && state.location === 'archive')
  expect((await client.list({ webhookStatus: 'failed' })).transactions).toMatchObject([
    { metadata: { txId, notifiedTime: null } },
  ])
  await client.redeliver(txId)
  const delivered = await client.waitForState(txId, (state) => state.webhook.status === 'delivered')
  expect(delivered.transactionData.notifiedTime).not.toBeNull()
  expect(calls).toHaveLength(3)
  expect(calls.map(({ id, eventTime, data }) => [id, eventTime, data])).toEqual(
    calls.map(() => [calls[0].id, calls[0].eventTime, { n: 1 }]),
  )
  expect((await client.list({ webhookStatus: 'failed' })).transactions).toEqual([])
  expect((await client.stats()).webhooks).toEqual({ pending: 0, delivered: 1, failed: 1 })
})

test('a result waits for a progress event that is in flight, and no progress event comes after', async () => {
  const barrier = createBarrier()
  const { calls, webhook } = await startReceiver((_, count) => (count === 1 ? barrier.pass().then(() => 500) : 200))
  const reports = createStep('reports', async (s) => {
    await s.progressReport(1)
    await barrier.reached
    await s.progressReport(2)
    return s.succeeded()
  })
  const client = await startTestEngine({ pipelines: [createPipeline('reports', [reports])] })
  const { txId } = (await client.runTransaction('reports', {}, { webhook, progressReports: true })).metadata
  barrier.open()
  await client.waitForState(txId, (state) => state.webhook.status === 'delivered')
  expect(calls.map(({ eventType, progressReport }) => [eventType, progressReport])).toEqual([
    ['progressReport', 1],
    ['complete', 2],
  ])
})

test('a host that hangs on more deliveries than a worker holds delays no other', async () => {
  const hanging = await startReceiver(() => new Promise(() => {}))
  const healthy = await startReceiver(() => 200)
  const client = await startTestEngine({ pipelines: [echo] })
  await Promise.all(Array.from({ length: 2500 }, () => client.runTransaction('echo', {}, { webhook: hanging.webhook })))
  await Promise.all(Array.from({ length: 200 }, () => client.runTransaction('echo', {}, { webhook: healthy.webhook })))
  await waitUntil('the healthy host has them all', () => healthy.calls.length === 200)
  expect((await client.stats()).webhooks.pending).toBeGreaterThanOrEqual(2500)
  expect(hanging.calls.length).toBeLessThanOrEqual(64 * client.redis.shards)
})
