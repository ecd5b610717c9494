import { inspect } from 'node:util'
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest'
import { sweeperSchedule } from '../../../functions/catalog.ts'
import { metrics } from '../../../functions/metrics.ts'
import { createHandler as createStart } from '../../../functions/start.ts'
import { createHandler as createEndpoint } from '../../../functions/webhook-endpoint.ts'
import { createWorkerHandler } from '../../../functions/worker.ts'
import { Engine } from '../../../shared/operations/engine.ts'
import { startListener } from '../../e2e/listener.ts'
import { createProviderRequest } from '../../e2e/provider-request.ts'
import { providerSecret } from '../../e2e/provider.ts'
import { findUnusedPort } from '../../support/launch.ts'
import { waitUntil } from '../../support/wait-until.ts'
import { createHttpApiEvent, createLambdaContext } from './events.ts'
import { parseResponse, type Functions, keys, masterSecret, startFunctions } from './functions.ts'

let functions: Functions
beforeAll(async () => void (functions = await startFunctions({ TXYARD_METRICS_NAMESPACE: 'txyard' })))
afterAll(() => functions.stop())

const createProviderEvent = () =>
  createHttpApiEvent({
    method: 'POST',
    target: '/webhooks/psp',
    ...createProviderRequest([{ id: '1', chargeId: '1', outcome: 'paid' }]),
  })

test('a scheduled invocation prints every metric in the embedded format', async () => {
  await functions.startAndWaitFor('stuck', 'failing')
  const write = vi.spyOn(process.stdout, 'write').mockReturnValue(true)
  onTestFinished(() => write.mockRestore())
  await functions.invoke(sweeperSchedule.functionId, sweeperSchedule.event, 120_000)
  const line = JSON.parse(String(write.mock.calls.at(-1)![0]))
  expect(line).toMatchObject({ Deployment: 'test', SweepHeartbeat: 1, Stuck: 1 })
  const [{ Namespace, Dimensions, Metrics }] = line._aws.CloudWatchMetrics
  expect({ Namespace, Dimensions }).toEqual({ Namespace: 'txyard', Dimensions: [['Deployment']] })
  expect(Metrics.map(({ Name }: { Name: string }) => [Name, typeof line[Name]])).toEqual(
    Object.keys(metrics).map((name) => [name, 'number']),
  )
})

test("a step-runner rejects another node group's invocation request", async () => {
  const invocationRequest = { pool: 'steps', nodeGroup: 'payouts', shard: 0 }
  await expect(functions.invoke('step-runner-master', invocationRequest)).rejects.toThrow('only the node group master')
})

test("a worker's error reaches Lambda without the driver's properties", async () => {
  const driverError = Object.assign(new RangeError('Command failed'), { command: { args: ['card-4242424242'] } })
  const handler = createWorkerHandler(functions.host, () => Promise.reject(driverError))
  const thrown = await handler({}, createLambdaContext()).catch((error: unknown) => error)
  expect(thrown).toMatchObject({ name: 'RangeError', message: 'Command failed' })
  expect(inspect(thrown, { depth: null })).not.toContain('card-4242424242')
})

test('without Redis, a start and a provider event get 503 and Retry-After', async () => {
  const { options } = functions.host.engine!
  const url = `redis://:redis-password@127.0.0.1:${await findUnusedPort()}`
  const engine = new Engine({ ...options, redis: { ...options.redis, url } })
  onTestFinished(() => engine.close())
  const headers = { authorization: `Bearer ${keys.acme}` }
  const start = createHttpApiEvent({
    method: 'POST',
    target: '/v1/transactions',
    headers,
    body: '{"transactionType":"echo"}',
  })
  const responses = await Promise.all([
    createStart({ ...functions.host, engine })(start, createLambdaContext()),
    createEndpoint({ ...functions.host, engine })(createProviderEvent(), createLambdaContext()),
  ])
  for (const response of responses.map(parseResponse)) {
    expect(response).toMatchObject({ status: 503, headers: { 'retry-after': '1' }, body: { code: 'unavailable' } })
    expect(response.text).not.toContain('127.0.0.1')
  }
})

test('a request that would exceed the function timeout gets 503 first', async () => {
  const handler = createEndpoint({ ...functions.host, loadApp: () => new Promise(() => {}) })
  expect(parseResponse(await handler(createProviderEvent(), createLambdaContext(510))).body.code).toBe('unavailable')
})

test("an exception's text goes to the log and not to the caller", async () => {
  const handler = createEndpoint({
    ...functions.host,
    loadApp: () => Promise.reject(new Error('no table named ledger')),
  })
  const { body, text } = parseResponse(await handler(createProviderEvent(), createLambdaContext()))
  expect(body).toMatchObject({ status: 500, code: 'internal', detail: expect.stringContaining('request-1') })
  expect(text).not.toContain('ledger')
  expect(functions.logLines.findLast((line) => line.includes('request-1'))).toContain('no table named ledger')
})

test('at debug level, the log contains no key, secret or payload', async () => {
  const payload = 'card-4242424242'
  const receiver = await startListener((_, response) => response.writeHead(500).end())
  onTestFinished(() => receiver.stop())
  const path = await functions.startAndWaitFor(
    'sleeping',
    'confirm',
    { payload },
    { webhook: `${receiver.url}/?token=${payload}` },
  )
  await functions.call('PUT', `${path}/switches/code`, { key: keys.acme, json: { value: payload } })
  await functions.startAndWaitFor('stuck', 'failing', { payload })
  await functions.post({ transactionType: 'nap', data: { ms: payload } })
  await functions.post(undefined, { body: `{"data": ${payload}` })
  await functions.post({}, { key: 'a-wrong-key' })
  const event = createProviderRequest([{ id: '2', chargeId: 'unknown', outcome: payload }])
  await functions.call('POST', '/webhooks/psp', event)
  await functions.call('POST', '/webhooks/psp', { ...event, body: payload })
  const { key } = (await functions.call('POST', '/v1/keys', { json: { owner: 'acme' } })).body
  const { secret } = (await functions.call('GET', '/v1/webhook-secret', { key })).body
  await waitUntil(
    'the webhook has failed',
    async () => (await functions.call('GET', `${path}/state`)).body.webhook.status === 'failed',
  )

  const log = functions.logLines.join('')
  expect(log).toContain(path.split('/').at(-1))
  const sensitiveValues = [payload, key, secret, masterSecret, providerSecret, 'a-wrong-key', 'redis-password']
  for (const value of [...sensitiveValues, ...Object.values(keys)]) expect(log).not.toContain(value)
})
