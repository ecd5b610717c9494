import { mkdir } from 'node:fs/promises'
import { compactValueBytes } from '../../shared/model/fields.ts'
import { startOnFreePort, spawnWithWatchdog, waitForServer, type RunningServer, type ServerOptions } from './child.ts'

export interface RedisServerOptions extends ServerOptions {
  program: string
  password?: string | undefined
  /** Directives of redis.conf, which override the defaults. */
  config?: (port: number) => Record<string, string | number> | Promise<Record<string, string | number>>
}

async function spawnRedis(options: RedisServerOptions, port: number): Promise<RunningServer> {
  const config = {
    bind: '127.0.0.1',
    port,
    appendonly: 'yes',
    appendfsync: 'always',
    save: '',
    'maxmemory-policy': 'noeviction',
    'hash-max-listpack-value': compactValueBytes,
    requirepass: options.password ?? '',
    ...(await options.config?.(port)),
  }
  const child = spawnWithWatchdog([options.program, '-'], { cwd: options.directory }, options.lock)
  // The configuration goes to standard input, so that the password is not in the process list.
  const lines = Object.entries(config).map(([name, value]) => `${name} ${JSON.stringify(value)}\n`)
  child.stdin?.on('error', () => {}).end(lines.join(''))

  const server = await waitForServer('Redis', child, /Ready to accept connections/i)
  const credentials = options.password ? `:${encodeURIComponent(options.password)}@` : ''
  return { ...server, port, url: `redis://${credentials}127.0.0.1:${port}` }
}

/** Starts a Redis on loopback that syncs each write to disk before it replies, and that exits when this process does. */
export async function startRedisServer(options: RedisServerOptions): Promise<RunningServer> {
  await mkdir(options.directory, { recursive: true })
  return startOnFreePort(options.port, (port) => spawnRedis(options, port))
}
