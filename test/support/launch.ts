// Starts servers for tests. It does not import vitest, so benchmarks and fault runs can use it too.
import { execFile } from 'node:child_process'
import { randomBytes, randomInt } from 'node:crypto'
import { chmodSync, chownSync, copyFileSync, existsSync, mkdtempSync, readdirSync, writeFileSync } from 'node:fs'
import { readFile, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { promisify } from 'node:util'
import getPort from 'get-port'
import { Redis } from 'ioredis'
import which from 'which'
import { startOnFreePort, spawnWithWatchdog, waitForServer, type RunningServer } from '../../cli/servers/child.ts'
import { startPglite } from '../../cli/servers/pglite.ts'
import { findRedisProgram } from '../../cli/servers/redis-program.ts'
import { startRedisServer } from '../../cli/servers/redis.ts'
import type { RedisOptions } from '../../shared/redis/options.ts'
import { waitUntil } from './wait-until.ts'

const execFileAsync = promisify(execFile)

export function createTempDirectory(name: string) {
  return mkdtempSync(join(process.env.TEST_SCRATCH ?? tmpdir(), `txyard-${name}-`))
}

export function removeDirectory(path: string) {
  return rm(path, { recursive: true, force: true, maxRetries: 3 })
}

export function createNamespace() {
  return `t${randomBytes(6).toString('hex')}`
}

/**
 * Returns a port for a server that binds it later, or again after a restart. The port is below the ephemeral range, so
 * the operating system does not assign it to another socket meanwhile.
 */
export function findUnusedPort() {
  return getPort({ host: '127.0.0.1', port: Array.from({ length: 20 }, () => randomInt(10_000, 32_768)) })
}

export interface Certificate {
  /** Self-signed, so it is also the authority that a client must trust. */
  certFile: string
  keyFile: string
}

/** Writes a certificate for 127.0.0.1 and localhost into `directory`. */
export async function createCertificate(directory: string): Promise<Certificate> {
  const [certFile, keyFile] = [join(directory, 'server.crt'), join(directory, 'server.key')]
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=localhost'
  const names = 'subjectAltName=IP:127.0.0.1,DNS:localhost'
  await execFileAsync('openssl', [...request.split(' '), '-addext', names, '-out', certFile, '-keyout', keyFile])
  return { certFile, keyFile }
}

/** Starts a server that can be killed and restarted with the same port and data. */
async function startRestartable(start: (port: number) => Promise<RunningServer>) {
  let server = await start(await findUnusedPort())
  const { url, port } = server
  return {
    url,
    port,
    getPid: () => server.pid,
    kill: (signal: NodeJS.Signals = 'SIGKILL') => server.stop(signal),
    async start() {
      server = await start(port)
      if (server.port !== port) throw new Error(`Another process took port ${port} while its server was down`)
    },
  }
}

export interface TestRedisOptions {
  /** By default TEST_REDIS_SERVER, or else the one that `txyard dev` would use. */
  program?: string
  /** The primaries of a cluster, or 0 for a standalone server. By default TEST_REDIS_PRIMARIES. */
  primaries?: number
  /** By default 4 in a cluster, and otherwise 1. */
  shards?: number
  tls?: Certificate
  password?: string
  /** Sync the append-only file on every write. A server that is killed and started again needs this. */
  durable?: boolean
  config?: Record<string, string | number>
}

async function formCluster(nodes: { url: string; port: number }[], busPorts: Map<number, number>, tls?: Certificate) {
  const tlsOptions = tls && { tls: { ca: await readFile(tls.certFile) } }
  const clients = nodes.map((node) => new Redis(node.url, { ...tlsOptions }))
  const getFirstSlot = (index: number) => Math.floor((16384 * index) / nodes.length)
  for (const [index, client] of clients.entries()) {
    await client.call('CLUSTER', 'SET-CONFIG-EPOCH', index + 1)
    await client.call('CLUSTER', 'ADDSLOTSRANGE', getFirstSlot(index), getFirstSlot(index + 1) - 1)
    for (const { port } of nodes.slice(0, index)) {
      await client.call('CLUSTER', 'MEET', '127.0.0.1', port, busPorts.get(port)!)
    }
  }
  for (const client of clients) {
    await waitUntil('the cluster is up', async () => (await client.cluster('INFO')).includes('cluster_state:ok'))
    client.disconnect()
  }
}

export async function startRedis(options: TestRedisOptions = {}) {
  const { tls, password, primaries = Number(process.env.TEST_REDIS_PRIMARIES ?? 0) } = options
  const program = options.program ?? process.env.TEST_REDIS_SERVER ?? (await findRedisProgram())
  const directory = createTempDirectory('redis')
  const busPorts = new Map<number, number>()

  async function getConfig(port: number) {
    if (primaries && !busPorts.has(port)) busPorts.set(port, await findUnusedPort())
    return {
      ...(!options.durable && { appendonly: 'no' }),
      ...(primaries && {
        'cluster-enabled': 'yes',
        'cluster-port': busPorts.get(port)!,
        'cluster-announce-ip': '127.0.0.1',
      }),
      ...(tls && {
        port: 0,
        'tls-port': port,
        'tls-cert-file': tls.certFile,
        'tls-key-file': tls.keyFile,
        'tls-ca-cert-file': tls.certFile,
        'tls-auth-clients': 'no',
        'tls-cluster': 'yes',
      }),
      ...options.config,
    }
  }

  const nodes = await Promise.all(
    Array.from({ length: primaries || 1 }, (_, index) =>
      startRestartable(async (port) => {
        const server = await startRedisServer({
          program,
          directory: join(directory, `${index}`),
          port,
          password,
          config: getConfig,
        })
        return tls ? { ...server, url: server.url.replace('redis:', 'rediss:') } : server
      }),
    ),
  )
  if (primaries) await formCluster(nodes, busPorts, tls)
  const settings = { url: nodes[0]!.url, cluster: primaries > 0, shards: options.shards ?? (primaries ? 4 : 1) }
  return {
    ...settings,
    nodes,
    /** Returns options for an engine, with a unique namespace. */
    createOptions: (): RedisOptions => ({ ...settings, namespace: createNamespace() }),
    async stop() {
      await Promise.all(nodes.map((node) => node.kill()))
      await removeDirectory(directory)
    },
  }
}

export interface TestPostgresOptions {
  /** A real server instead of PGlite. By default, if TEST_POSTGRES is `server` or TLS or a password is set. */
  real?: boolean
  tls?: Certificate
  password?: string
  /** Sync every commit to disk. */
  durable?: boolean
}

/** Debian keeps the server's programs off PATH. */
function findPostgresDirectory() {
  const debian = '/usr/lib/postgresql'
  const binDirectories = existsSync(debian) ? readdirSync(debian).map((version) => join(debian, version, 'bin')) : []
  const initdb = which.sync('initdb', { path: [...binDirectories, process.env.PATH].join(':'), nothrow: true })
  if (!initdb) throw new Error('This test needs a PostgreSQL server: no initdb is on PATH')
  return dirname(initdb)
}

async function preparePostgres(directory: string, { tls, password, durable }: TestPostgresOptions) {
  const bin = findPostgresDirectory()
  // Postgres refuses to run as root.
  const user = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : undefined
  const files = ['password']
  writeFileSync(join(directory, 'password'), password ?? 'unused')
  if (tls) {
    copyFileSync(tls.certFile, join(directory, 'server.crt'))
    copyFileSync(tls.keyFile, join(directory, 'server.key'))
    chmodSync(join(directory, 'server.key'), 0o600)
    files.push('server.crt', 'server.key')
  }
  if (user) for (const file of ['.', ...files]) chownSync(join(directory, file), user.uid, user.gid)
  const auth = password ? 'scram-sha-256' : 'trust'
  const init = `-D data -U postgres -E UTF8 --no-locale --no-sync --pwfile password -A ${auth}`
  await execFileAsync(join(bin, 'initdb'), init.split(' '), { cwd: directory, ...user })
  if (tls) writeFileSync(join(directory, 'data/pg_hba.conf'), `hostssl all all 127.0.0.1/32 ${auth}\n`)

  const settings = ['listen_addresses=127.0.0.1', 'unix_socket_directories=', `fsync=${durable ? 'on' : 'off'}`]
  if (tls) settings.push('ssl=on', 'ssl_cert_file=../server.crt', 'ssl_key_file=../server.key')
  const command = [join(bin, 'postgres'), '-D', 'data', ...settings.flatMap((setting) => ['-c', setting])]
  const login = password ? `postgres:${encodeURIComponent(password)}` : 'postgres'
  return (preferredPort?: number) =>
    startOnFreePort(preferredPort, async (port) => {
      const child = spawnWithWatchdog([...command, '-p', `${port}`], { cwd: directory, ...user })
      const server = await waitForServer('Postgres', child, /ready to accept connections/)
      return { ...server, port, url: `postgres://${login}@127.0.0.1:${port}/postgres` }
    })
}

export async function startPostgres(options: TestPostgresOptions = {}) {
  const real = options.real ?? Boolean(options.tls ?? options.password ?? process.env.TEST_POSTGRES === 'server')
  const directory = createTempDirectory('postgres')
  const server = await startRestartable(
    real
      ? await preparePostgres(directory, options)
      : (port) => startPglite({ directory: join(directory, 'data'), port }),
  )
  return {
    ...server,
    real,
    async stop() {
      await server.kill(real ? 'SIGQUIT' : 'SIGKILL')
      await removeDirectory(directory)
    },
  }
}
