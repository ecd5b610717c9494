import { createSocket } from 'node:dgram'
import { Resolver } from 'node:dns/promises'
import { once } from 'node:events'
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { text } from 'node:stream/consumers'
import { Webhook } from 'standardwebhooks'
import { expect, onTestFinished, test } from 'vitest'
import { createResolver } from '../../../shared/webhooks/outbound/resolver.ts'
import { createSender, type SenderOptions } from '../../../shared/webhooks/outbound/sender.ts'
import { deriveOwnerSecret } from '../../../shared/webhooks/signing.ts'

const secrets = [deriveOwnerSecret('new master', 'acme'), deriveOwnerSecret('old master', 'acme')]
const body = '{"note":"Grüße"}'

async function startReceiver(respond: (response: ServerResponse) => unknown = (response) => response.end()) {
  const requests: { url: string | undefined; headers: IncomingHttpHeaders; body: string }[] = []
  const server = createServer(async (request, response) => {
    requests.push({ url: request.url, headers: request.headers, body: await text(request) })
    respond(response)
  }).listen(0, '127.0.0.1')
  await once(server, 'listening')
  onTestFinished(() => server.close().closeAllConnections())
  const { port } = server.address() as AddressInfo
  return { server, requests, port, url: `http://127.0.0.1:${port}/hook?a=1` }
}

function createSend(options: Partial<SenderOptions> = {}) {
  const sender = createSender({ allowedHosts: ['127.0.0.1'], ...options })
  onTestFinished(() => sender.close())
  return (url: string) => sender.send({ url, id: 'msg_1', body, secrets })
}

test("a delivery verifies with either of the owner's secrets, and with no other owner's", async () => {
  const { port, requests } = await startReceiver()
  expect(await createSend()(`http://us%40er:p%3Ass@localhost:${port}/hook?a=1`)).toEqual({
    outcome: 'delivered',
    comment: 'HTTP 200',
  })
  const { url, headers, body: received } = requests[0]
  const verifyWith = (secret: string) => new Webhook(secret).verify(received, headers as Record<string, string>)
  expect(secrets.map(verifyWith)).toEqual([JSON.parse(body), JSON.parse(body)])
  expect(() => verifyWith(deriveOwnerSecret('new master', 'other'))).toThrow('signature')
  expect(url).toBe('/hook?a=1')
  expect(headers['webhook-id']).toBe('msg_1')
  expect(headers.authorization).toEqual(`Basic ${btoa('us@er:p:ss')}`)
})

test.each([
  [204, {}, { outcome: 'delivered' }],
  [410, {}, { outcome: 'gone' }],
  [307, { location: '/elsewhere' }, { outcome: 'failed' }],
  [500, { 'retry-after': 'soon' }, { outcome: 'failed' }],
  [429, { 'retry-after': '120' }, { outcome: 'failed', retryAfterMs: 120_000 }],
  [503, { 'retry-after': 'Fri, 01 Jan 2100 00:00:00 GMT' }, { outcome: 'failed', retryAfterMs: 3_600_000 }],
])('%d with %j', async (status, headers, expected) => {
  const { url, requests } = await startReceiver((response) => response.writeHead(status, headers).end())
  expect(await createSend()(url)).toEqual({ ...expected, comment: expect.stringContaining(`HTTP ${status}`) })
  expect(requests).toHaveLength(1)
})

test('a reset, a closed port and a bad URL fail without a throw', async () => {
  const { url, server } = await startReceiver((response) => response.destroy())
  const send = createSend()
  expect(await send(url)).toEqual({ outcome: 'failed', comment: 'The connection was closed' })
  await once(server.close(), 'close')
  expect(await send(url)).toEqual({ outcome: 'failed', comment: 'ECONNREFUSED' })
  expect(await send('not a url')).toEqual({ outcome: 'failed', comment: 'Refused: the URL is not valid' })
})

test('an unresponsive receiver or resolver times out', async () => {
  const { url } = await startReceiver(() => {})
  const send = createSend({ timeoutMs: 200, resolver: () => new Promise(() => {}) })
  const timedOut = { outcome: 'failed', comment: 'Timed out after 200 ms' }
  expect(await Promise.all([send(url), send('http://silent.test/')])).toEqual([timedOut, timedOut])
})

test('a hanging request delays no other to the same host', async () => {
  const waiting: ServerResponse[] = []
  const { url } = await startReceiver(
    (response) => waiting.push(response) === 20 && waiting.forEach((each) => each.end()),
  )
  const send = createSend()
  const attempts = await Promise.all(Array.from({ length: 20 }, () => send(url)))
  expect(new Set(attempts.map(({ outcome }) => outcome))).toEqual(new Set(['delivered']))
})

test.each([1, 200_000])('a response that stalls after %d bytes is aborted, and its status counts', async (bytes) => {
  let closed: Promise<unknown> | undefined
  const { url } = await startReceiver((response) => {
    closed = once(response, 'close')
    response.write('x'.repeat(bytes))
  })
  expect(await createSend()(url)).toMatchObject({ outcome: 'delivered' })
  await closed
})

test('the address is checked on each connection, whatever the name resolved to before', async () => {
  const { port, requests } = await startReceiver((response) => response.setHeader('connection', 'close').end())
  const addresses = ['127.0.0.1', '127.0.0.2']
  const send = createSend({ resolver: async () => [{ address: addresses.shift()!, family: 4 }] })
  expect(await send(`http://shop.test:${port}/`)).toMatchObject({ outcome: 'delivered' })
  expect(await send(`http://shop.test:${port}/`)).toEqual({
    outcome: 'failed',
    comment: expect.stringContaining('private'),
  })
  expect(requests).toHaveLength(1)
})

test('loopback is reached only if its address or its name is listed', async () => {
  const { url, port, requests } = await startReceiver()
  const resolver = async () => [{ address: '127.0.0.1', family: 4 }]
  const send = createSend({ allowedHosts: ['listed.test'], resolver })
  for (const refused of [url, `http://shop.test:${port}/`]) expect((await send(refused)).comment).toContain('private')
  expect(requests).toEqual([])
  expect(await send(`http://listed.test:${port}/`)).toMatchObject({ outcome: 'delivered' })
})

test('the default resolver queries a name server', async () => {
  const server = createSocket('udp4', (query, peer) => {
    const question = query.subarray(12, query.indexOf(0, 12) + 5)
    const found = question.includes('shop') && question.at(-3) === 1
    const head = Buffer.from(`81800001000${Number(found)}00000000`, 'hex')
    const record = Buffer.from(found ? 'c00c000100010000000000047f000001' : '', 'hex')
    server.send(Buffer.concat([query.subarray(0, 2), head, question, record]), peer.port, peer.address)
  }).bind(0, '127.0.0.1')
  await once(server, 'listening')
  onTestFinished(() => void server.close())
  const dns = new Resolver()
  dns.setServers([`127.0.0.1:${server.address().port}`])

  const { port } = await startReceiver()
  const send = createSend({ resolver: createResolver([], dns) })
  expect(await send(`http://shop.test:${port}/`)).toMatchObject({ outcome: 'delivered' })
  expect(await send(`http://other.test:${port}/`)).toEqual({ outcome: 'failed', comment: 'ENODATA' })
})
