import { Redis } from 'ioredis'
import * as launch from '../../test/support/launch.ts'
import type { ProxyMethods } from './delay-proxy.ts'
import type { Processes } from './processes.ts'
import { computePercentile } from './statistics.ts'

export interface RedisServer {
  /** Passes through the delay proxy, if there is one. */
  url: string
  pid: number
  /** Bypasses the delay proxy. */
  client: Redis
  /** The median latency of PING through the delay proxy, if there is one. */
  pingMs?: number
}

function connectRedis(scope: AsyncDisposableStack, url: string): Redis {
  const client = new Redis(url, { retryStrategy: null }).on('error', () => {})
  scope.defer(() => client.disconnect())
  return client
}

async function measurePingMs(client: Redis): Promise<number> {
  const durations: number[] = []
  while (durations.length < 30) {
    const startedAt = performance.now()
    await client.ping()
    durations.push(performance.now() - startedAt)
  }
  return computePercentile(durations, 0.5)
}

/** Starts Redis with `appendfsync always`, behind a proxy if `delayMs` is positive. */
export async function startRedis(scope: AsyncDisposableStack, processes: Processes, delayMs = 0): Promise<RedisServer> {
  const server = await launch.startRedis({ durable: true, primaries: 0 })
  scope.defer(() => server.stop())
  const node = server.nodes[0]!
  const pid = node.getPid()
  processes.addProcess('redis', pid)
  const client = connectRedis(scope, server.url)
  if (!delayMs) return { url: server.url, pid, client }
  const proxy = processes.forkModule<ProxyMethods>('proxy', new URL('delay-proxy.ts', import.meta.url))
  const url = `redis://127.0.0.1:${await proxy.callMethod('startProxy', node.port, delayMs)}`
  return { url, pid, client, pingMs: await measurePingMs(connectRedis(scope, url)) }
}

/** Starts a PostgreSQL server with `fsync` on, and resolves to its URL. */
export async function startPostgres(scope: AsyncDisposableStack, processes: Processes): Promise<string> {
  const server = await launch.startPostgres({ real: true, durable: true })
  scope.defer(() => server.stop())
  processes.addProcess('postgres', server.getPid())
  return server.url
}

/** Resolves to `used_memory` minus the client buffers and the AOF buffer. */
export async function readDataBytes({ client }: RedisServer): Promise<number> {
  const info = await client.info('memory')
  const readField = (name: string): number => Number(new RegExp(`^${name}:(\\d+)`, 'm').exec(info)?.[1])
  return readField('used_memory') - readField('mem_clients_normal') - readField('mem_aof_buffer')
}
