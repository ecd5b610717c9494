import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { type AddressInfo, connect, createServer, type Socket } from 'node:net'
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest'
import { type ArchiveOptions, openArchive } from '../../../shared/postgres/open-archive.ts'
import { UnavailableError } from '../../../shared/model/errors.ts'
import {
  createNamespace,
  createCertificate,
  removeDirectory,
  createTempDirectory,
  startPostgres,
  getTestDatabaseUrl,
} from '../../support/servers.ts'
import { createRecord, formatTxId, saveRecords } from './rows.ts'

function openTestArchive(options: Partial<ArchiveOptions>) {
  const archive = openArchive({ namespace: createNamespace(), ...options })
  onTestFinished(() => archive.close())
  return archive
}

/** A proxy to Postgres whose open connections can stop responding, as they do after a function was frozen. */
async function startProxy() {
  const url = new URL(await getTestDatabaseUrl())
  const port = Number(url.port)
  const pairs: [Socket, Socket][] = []
  const server = createServer({ allowHalfOpen: true }, (clientSocket) => {
    const serverSocket = connect(port, '127.0.0.1')
    for (const socket of [clientSocket, serverSocket]) socket.on('error', () => {})
    clientSocket.pipe(serverSocket).pipe(clientSocket)
    pairs.push([clientSocket, serverSocket])
  }).listen(0, '127.0.0.1')
  await once(server, 'listening')
  url.port = String((server.address() as AddressInfo).port)
  const reset = () => pairs.flat().forEach((socket) => socket.destroy())
  onTestFinished(() => {
    reset()
    server.close()
  })
  return { url: url.href, reset, stopForwarding: () => pairs.flat().forEach((socket) => socket.unpipe()) }
}

afterEach(() => vi.useRealTimers())

test('a connection that was reset is replaced without an error', async () => {
  const proxy = await startProxy()
  const archive = openTestArchive({ url: proxy.url })
  await Promise.all([saveRecords(archive, [createRecord(1)]), saveRecords(archive, [createRecord(2)])])
  proxy.reset()
  expect(await archive.readSummaries([formatTxId(1), formatTxId(2)])).toHaveProperty('size', 2)
})

test('after a freeze, idle connections are not reused', async () => {
  const proxy = await startProxy()
  const archive = openTestArchive({ url: proxy.url })
  await saveRecords(archive, [createRecord(1)])
  proxy.stopForwarding()
  vi.setSystemTime(Date.now() + 60_000)
  expect(await archive.isEmpty()).toBe(false)
})

test('an unresponsive connection fails its call at the deadline, and neither the next call nor close', async () => {
  const proxy = await startProxy()
  const namespace = createNamespace()
  await openTestArchive({ url: proxy.url, namespace }).isEmpty()
  const archive = openTestArchive({ url: proxy.url, namespace, timeoutMs: 1500 })
  await archive.isEmpty()
  proxy.stopForwarding()
  await expect(archive.isEmpty()).rejects.toThrow(UnavailableError)
  expect(await archive.isEmpty()).toBe(true)
  proxy.stopForwarding()
  await archive.close()
})

describe.runIf(process.env.TEST_POSTGRES === 'server')('on a server with TLS and a password', () => {
  const directory = createTempDirectory('archive')
  const password = 'p@ss/word'
  let server: Awaited<ReturnType<typeof startPostgres>>
  let config: ArchiveOptions['config']
  beforeAll(async () => {
    const tls = await createCertificate(directory)
    server = await startPostgres({ tls, password })
    config = { ssl: { ca: readFileSync(tls.certFile, 'utf8') } }
  })
  afterAll(async () => {
    await server.stop()
    await removeDirectory(directory)
  })

  test('an unknown certificate is refused', async () => {
    await expect(openTestArchive({ url: `${server.url}?sslmode=verify-full` }).isEmpty()).rejects.toMatchObject({
      cause: { code: 'DEPTH_ZERO_SELF_SIGNED_CERT' },
    })
  })

  test('the password is requested for each connection, and overrides the URL', async () => {
    const passwords = ['outdated', password]
    const archive = openTestArchive({ url: server.url, config, password: async () => passwords.shift() ?? password })
    await expect(archive.isEmpty()).rejects.toMatchObject({ code: 'misconfigured' })
    expect(await archive.isEmpty()).toBe(true)
  })

  test('calls fail while the server is down, and work once it is back', async () => {
    const archive = openTestArchive({ url: server.url, config })
    await saveRecords(archive, [createRecord(1)])
    await server.kill('SIGQUIT')
    await expect(saveRecords(archive, [createRecord(2)])).rejects.toThrow(UnavailableError)
    await server.start()
    await saveRecords(archive, [createRecord(2)])
    expect(await archive.readSummaries([formatTxId(1), formatTxId(2)])).toHaveProperty('size', 2)
  })
})
