import type { ServerResponse } from 'node:http'
import { build } from 'esbuild'
import { expect, onTestFinished, test } from 'vitest'
import { type Client, createClient } from '../../../shared/client/index.ts'
import { startListener } from '../../e2e/listener.ts'

type Responder = (response: ServerResponse) => unknown
const respondWith =
  (status: number, body: string, headers = {}): Responder =>
  (response) =>
    response.writeHead(status, headers).end(body)
const respondWithSummary = (status: string) => respondWith(200, `{"metadata":{"txId":"tx-1","status":"${status}"}}`)
const resetConnection: Responder = (response) => response.destroy()
const respondUnavailable = respondWith(503, '{"code":"unavailable","detail":"Redis timed out"}')

/** Starts a server that uses `responders` in order and then repeats the last one. Also returns a client for it. */
async function startScriptedServer(...responders: Responder[]) {
  const server = await startListener((_, response) =>
    (responders.length > 1 ? responders.shift() : responders[0])!(response),
  )
  onTestFinished(() => server.stop())
  return { client: createClient({ url: `${server.url}/stage/`, apiKey: 'key-1\n', retries: 1 }), ...server }
}

const start = { transactionType: 'echo' }

test.for<[string, number, (client: Client) => Promise<unknown>]>([
  ['a read', 2, (client) => client.status('tx-1')],
  ['a start with an externalId', 2, (client) => client.start({ ...start, metadata: { externalId: 0 } })],
  ['a switch write with an eventId', 2, (client) => client.setSwitch('tx-1', 'a', 1, { eventId: 'e' })],
  ['a start without an externalId', 1, (client) => client.start({ ...start, metadata: { externalId: null } })],
  ['a switch write without an eventId', 1, (client) => client.setSwitch('tx-1', 'a', 1)],
  ['a cancel', 1, (client) => client.cancel('tx-1')],
  ['a skip', 1, (client) => client.skip('tx-1', { note: 'Paid manually' })],
  ['a new key', 1, (client) => client.createKey({ owner: 'acme' })],
])('when its outcome is unknown, %s is sent %i time(s)', async ([, expectedCount, send]) => {
  const failures = [
    [resetConnection, { status: 0, code: 'network' }],
    [respondUnavailable, { status: 503, code: 'unavailable' }],
  ] as const
  for (const [responder, error] of failures) {
    const { client, received } = await startScriptedServer(responder)
    await expect(send(client)).rejects.toMatchObject({ name: 'ApiError', ...error })
    expect(received).toHaveLength(expectedCount)
  }
})

test("a gateway's throttle is retried for any request, and an API error for none", async () => {
  const respondConflict = respondWith(409, '{"code":"wrong_status","detail":"It is final"}')
  const { client, received } = await startScriptedServer(
    respondWith(429, '{"message":"Too Many Requests"}'),
    respondWithSummary('queued'),
    respondConflict,
  )
  expect((await client.start(start)).metadata.status).toBe('queued')
  await expect(client.status('tx-1')).rejects.toMatchObject({
    status: 409,
    code: 'wrong_status',
    message: 'It is final',
  })
  expect(received).toHaveLength(3)
})

test("a redirect or a proxy's page is an error, never a result", async () => {
  const { client, received } = await startScriptedServer(
    respondWith(301, '', { location: '/elsewhere' }),
    respondWith(200, '<html>'),
  )
  await expect(client.start(start)).rejects.toMatchObject({ status: 301, code: 'unexpected' })
  await expect(client.start(start)).rejects.toMatchObject({ status: 200, code: 'unexpected' })
  expect(received).toHaveLength(2)
})

test('result() polls until the transaction is final or stuck', async () => {
  const { client, received } = await startScriptedServer(
    respondWithSummary('sleeping'),
    respondUnavailable,
    respondWithSummary('running'),
    respondWithSummary('stuck'),
  )
  expect((await client.result('tx-1')).metadata.status).toBe('stuck')
  expect(received.map(({ path }) => path)).toEqual(Array(4).fill('/stage/v1/transactions/tx-1?poll=long'))
})

test('an aborted signal ends a long poll, with its reason', async () => {
  const controller = new AbortController()
  const { client } = await startScriptedServer(() => controller.abort(new Error('left the page')))
  await expect(client.result('tx-1', { signal: controller.signal })).rejects.toThrow('left the page')
})

test('ids stay text in the URL, and big integers keep their digits', async () => {
  const { client, received } = await startScriptedServer(respondWith(200, '{"value":9007199254740993}'))
  await client.setSwitch({ externalId: 'a&owner=b/#', owner: 'acme' }, 'psp:paid', 9007199254740993n)
  expect(received[0]).toMatchObject({
    path: '/stage/v1/transactions/external/switches/psp%3Apaid?externalId=a%26owner%3Db%2F%23&owner=acme',
    headers: { authorization: 'Bearer key-1' },
    body: '{"value":9007199254740993}',
  })
  expect(await client.getSwitch('tx-1', 'a')).toBe(9007199254740993n)
  await expect(client.status('')).rejects.toThrow('txId')
  await expect(client.getSwitch('tx-1', '..')).rejects.toThrow('switch')
})

test('a missing URL or key is reported immediately', () => {
  expect(() => createClient({ url: 'localhost:3000', apiKey: 'k' })).toThrow('https://')
  expect(() => createClient({ url: 'http://localhost', apiKey: undefined as never })).toThrow('API key')
})

test('it bundles for a browser', async () => {
  const entryPoints = [`${import.meta.dirname}/../../../shared/client/index.ts`]
  const { outputFiles } = await build({ entryPoints, bundle: true, platform: 'browser', format: 'esm', write: false })
  expect(outputFiles[0]!.text).not.toMatch(/\bBuffer\b|\bprocess\./)
})
