import { once } from 'node:events'
import { connect, createServer } from 'node:net'
import { expect, onTestFinished, test } from 'vitest'
import { createOperations } from '../../../shared/operations/api.ts'
import { setSwitch } from '../../../shared/operations/switches.ts'
import { readApiKey } from '../../../shared/redis/scripts/admin.ts'
import { getScript } from '../../../shared/redis/script-source.ts'
import { awaitGo, createBarrier, createPipeline, startTestEngine, createStep } from '../../support/engine.ts'
import { startRedis, waitUntil } from '../../support/servers.ts'

/** A Redis behind a proxy that can drop the reply to a script's next call, once the script has run. */
async function startProxiedRedis(config) {
  const server = await startRedis({ primaries: 0, config })
  const barriersBySha = new Map()
  const proxy = createServer((clientSocket) => {
    const serverSocket = connect(server.nodes[0].port, '127.0.0.1')
    let barrier
    clientSocket.on('data', (data) => {
      for (const [sha, next] of barriersBySha)
        if (!barrier && data.includes(sha)) barrier = barriersBySha.delete(sha) && next
      serverSocket.write(data)
    })
    serverSocket.on('data', (data) =>
      barrier ? void barrier.pass().then(() => clientSocket.destroy()) : clientSocket.write(data),
    )
    for (const socket of [clientSocket, serverSocket])
      socket.on('error', () => {}).on('close', () => (clientSocket.destroy(), serverSocket.destroy()))
  })
  await once(proxy.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => (proxy.close(), server.stop()))
  const direct = server.createOptions()
  const dropNextReply = (name) => barriersBySha.set(getScript(name).sha, createBarrier()).get(getScript(name).sha)
  return { direct, redis: { ...direct, url: `redis://127.0.0.1:${proxy.address().port}` }, dropNextReply }
}

test("a switch write that is sent again gets its first reply, and does not undo someone else's", async () => {
  const { direct, redis, dropNextReply } = await startProxiedRedis()
  const client = await startTestEngine({ pipelines: [createPipeline('go', [awaitGo])] }, { redis: direct })
  const txId = await client.startTransaction('go')
  await client.setSwitch(txId, 'x', 'loads the script')
  const barrier = dropNextReply('switches/set')
  const first = createOperations(client.createEngine(undefined, { redis })).setSwitch(txId, 'x', 'first')
  await barrier.reached
  expect(await client.getSwitch(txId, 'x')).toBe('first')
  await client.setSwitch(txId, 'x', 'second')
  barrier.open()
  expect(await first).toEqual({ changed: true, woke: false })
  expect(await client.getSwitch(txId, 'x')).toBe('second')
})

test.each([
  'transactions/start',
  'transactions/claim',
  'transactions/write',
  'transactions/finish',
  'transactions/commit',
  'switches/acknowledge',
  'transactions/watch',
])('losing a reply of %s runs nothing twice', async (name) => {
  const { redis, dropNextReply } = await startProxiedRedis()
  const runs = []
  const counted = createStep('counted', async (s) => {
    runs.push(s.wokeBy)
    // A step that calls a script of its own makes the commits read.
    if (/commit|acknowledge/.test(name)) await s.getSwitch('x')
    return s.succeeded()
  })
  const client = await startTestEngine({ pipelines: [createPipeline('work', [counted, counted])] }, { redis })
  // Only a script that Redis has loaded is called by its SHA alone.
  const { store } = client.engine
  await store.connection.send((connection) => connection.script('LOAD', getScript(name).source), 1000)
  const barrier = dropNextReply(name)
  barrier.open()
  const runToEnd = async () => {
    const request = { owner: 'acme', transactionType: 'work', data: {} }
    const { txId } = (await client.start(request)).metadata
    if (name === 'transactions/finish')
      await waitUntil('it ends', async () => (await client.status(txId)).metadata.completionTime)
    return client.waitForFinalStatus(txId)
  }
  expect(await Promise.all(Array.from({ length: 5 }, runToEnd))).toEqual(Array(5).fill('success'))
  await barrier.reached
  expect(runs).toEqual(Array(10).fill('start'))
  expect((await client.stats()).counts.success).toBe(5)
})

test('a call that comes after its deadline, or after a later one of its session, changes nothing', async () => {
  const client = await startTestEngine({ pipelines: [createPipeline('go', [awaitGo])] })
  const { store } = client.engine
  const meta = `${store.getShardPrefix(0)}meta`
  const send = (number, deadline) =>
    store.connection.send(
      (client) =>
        client.eval(
          getScript('admin/write-key').source,
          1,
          meta,
          0,
          store.shards,
          'c',
          number,
          deadline,
          'h',
          `${number}`,
        ),
      1000,
    )
  const replies = [await send(2, Date.now() + 5000), await send(1, Date.now() + 5000), await send(3, Date.now() - 1000)]
  expect(replies.map(([status]) => status)).toEqual(['ok', 'expired', 'expired'])
  expect(await readApiKey(store, 'h')).toBe(2)
})

test('a full Redis refuses starts and client writes, finishes what it has, and takes starts again once that is archived', async () => {
  const { direct } = await startProxiedRedis({ maxmemory: '6mb' })
  const client = await startTestEngine(
    {
      pipelines: [createPipeline('go', [awaitGo], { clientSwitches: ['go'] })],
      settings: { evictAfter: 0, maxBytesPerOwner: 2 ** 30 },
    },
    { redis: direct },
  )
  const txIds = []
  const fill = async () => {
    for (let n = 0; n < 200; n++) txIds.push(await client.startTransaction('go', 'x'.repeat(100_000)))
  }
  await expect(fill()).rejects.toMatchObject({ code: 'unavailable', message: expect.stringMatching(/full/) })
  const clientWrite = setSwitch(client.engine, txIds[0], { name: 'go', value: 'x'.repeat(200_000) }, { owner: 'acme' })
  await expect(clientWrite).rejects.toMatchObject({ code: 'unavailable', message: expect.stringMatching(/full/) })
  for (const txId of txIds) await client.setSwitch(txId, 'go', 1)
  for (const txId of txIds) await client.waitUntilArchived(txId)
  expect((await client.stats()).counts.success).toBe(txIds.length)
  await client.startTransaction('go')
})

test('a wait for a result survives a restart of Redis', async () => {
  const server = await startRedis({ primaries: 0, durable: true })
  onTestFinished(() => server.stop())
  const client = await startTestEngine(
    { pipelines: [createPipeline('go', [awaitGo])] },
    { redis: server.createOptions() },
  )
  const txId = await client.startTransaction('go')
  await client.waitUntilAsleep(txId)
  const result = client.result(txId)
  await server.nodes[0].kill()
  for (let errorCount = 0; errorCount < 3; errorCount++)
    await expect(client.status(txId)).rejects.toMatchObject({ code: 'unavailable' })
  await server.nodes[0].start()
  await client.setSwitch(txId, 'go', 1)
  expect((await result).data).toEqual({ go: 1 })
})

test('a Redis that may evict keys is refused', async () => {
  const { direct } = await startProxiedRedis({ maxmemory: '64mb', 'maxmemory-policy': 'volatile-lru' })
  await expect(startTestEngine({ pipelines: [createPipeline('go', [awaitGo])] }, { redis: direct })).rejects.toThrow(
    /noeviction/,
  )
})
