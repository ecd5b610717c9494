import { execFile } from 'node:child_process'
import { once } from 'node:events'
import { createServer, type RequestListener, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { expect, onTestFinished, test } from 'vitest'
import { createSender, maxConcurrentDeliveries } from '../../../shared/webhooks/outbound/sender.ts'

async function startReceiver(listener: RequestListener) {
  const server = createServer({ keepAliveTimeout: 60_000 }, listener).listen(0, '127.0.0.1')
  await once(server, 'listening')
  onTestFinished(() => server.close().closeAllConnections())
  return { server, port: (server.address() as AddressInfo).port }
}

async function runLimitedSender(scenario: string, listener: RequestListener): Promise<string[]> {
  const receivers = await Promise.all(Array.from({ length: 20 }, () => startReceiver(listener)))
  const command = [process.execPath, join(import.meta.dirname, 'limited-sender.ts'), scenario]
  const ports = JSON.stringify(receivers.map(({ port }) => port))
  const { stdout } = await promisify(execFile)('sh', ['-c', 'ulimit -n 1024 && exec "$@"', 'sh', ...command, ports])
  return JSON.parse(stdout)
}

test('1,500 concurrent deliveries to distinct keep-alive origins succeed with 1,024 descriptors', async () => {
  // No response is sent until the sender is at its limit.
  const barrier = Promise.withResolvers<void>()
  let requestCount = 0
  const comments = await runLimitedSender('manyOrigins', async (_request, response) => {
    if (++requestCount === maxConcurrentDeliveries) barrier.resolve()
    await barrier.promise
    response.end()
  })
  expect(new Set(comments)).toEqual(new Set(['HTTP 200']))
  expect(requestCount).toBe(1500)
})

test('send throws EMFILE for an address, a name with two addresses and a DNS query, and then recovers', async () => {
  const results = await runLimitedSender('noDescriptors', (_request, response) => response.end())
  expect(results).toEqual(['threw EMFILE', 'threw EMFILE', 'threw EMFILE', 'HTTP 200'])
})

test.each(['', 'accepted'])(
  'sequential deliveries reuse one connection if the response is %j',
  async (responseBody) => {
    const { server, port } = await startReceiver((_request, response) => response.end(responseBody))
    let connectionCount = 0
    server.on('connection', () => connectionCount++)
    const sender = createSender({ allowedHosts: ['127.0.0.1'] })
    onTestFinished(() => sender.close())
    for (const id of ['msg_1', 'msg_2', 'msg_3']) {
      await sender.send({ url: `http://127.0.0.1:${port}/`, id, body: '{}', secrets: [] })
    }
    expect(connectionCount).toBe(1)
  },
)

test('close fails the attempts that are in flight, waiting or started later', async () => {
  const received = Promise.withResolvers<ServerResponse>()
  const { port } = await startReceiver((_request, response) => received.resolve(response))
  const sender = createSender({ allowedHosts: ['127.0.0.1'] })
  const sendWebhook = () => sender.send({ url: `http://127.0.0.1:${port}/`, id: 'msg_1', body: '{}', secrets: [] })
  const attempts = Array.from({ length: maxConcurrentDeliveries + 1 }, sendWebhook)
  await received.promise
  await sender.close()
  const outcomes = (await Promise.all([...attempts, sendWebhook()])).map(({ outcome }) => outcome)
  expect(new Set(outcomes)).toEqual(new Set(['failed']))
})
