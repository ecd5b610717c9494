import { existsSync } from 'node:fs'
import type { Server } from 'node:net'
import { join } from 'node:path'
import { Redis } from 'ioredis'
import { readOptional, readUrl } from '../../shared/config/read.ts'
import type { RunningServer } from '../servers/child.ts'
import { startPglite } from '../servers/pglite.ts'
import { findRedisProgram } from '../servers/redis-program.ts'
import { startRedisServer } from '../servers/redis.ts'
import type { DevState } from './data-directory.ts'

export interface Store {
  url: string
  /** Undefined if the user provides the server. */
  server?: RunningServer
}

async function isCluster(url: URL): Promise<boolean> {
  const client = new Redis(url.href, { lazyConnect: true, retryStrategy: null, commandTimeout: 5000 })
  let connectionError: Error | undefined
  client.on('error', (error: Error) => (connectionError ??= error))
  try {
    await client.connect()
    const info = await client.info()
    const version = /^redis_version:(\d+)\S*/m.exec(info)
    if (Number(version?.[1]) < 7) throw new Error(`it is version ${version?.[1]}, and txyard needs 7 or later`)
    return /^cluster_enabled:1/m.test(info)
  } catch (cause) {
    throw new Error(
      `Cannot use the Redis of REDIS_URL, at ${url.host}: ${(connectionError ?? (cause as Error)).message}`,
      {
        cause,
      },
    )
  } finally {
    client.disconnect()
  }
}

export async function openRedis(
  dataDirectory: string,
  state: DevState,
  lock: Server,
): Promise<Store & { cluster: boolean }> {
  if (readOptional(process.env, 'REDIS_URL')) {
    const url = readUrl(process.env, 'REDIS_URL', ['redis', 'rediss'])
    console.log(`Using the Redis of REDIS_URL, at ${url.host}`)
    return { url: url.href, cluster: await isCluster(url) }
  }
  const server = await startRedisServer({
    program: await findRedisProgram(console.log),
    directory: join(dataDirectory, 'redis'),
    port: state.ports.redis,
    password: state.redisPassword,
    lock,
  })
  return { url: server.url, cluster: false, server }
}

export async function openPostgres(dataDirectory: string, state: DevState, lock: Server): Promise<Store> {
  if (readOptional(process.env, 'DATABASE_URL')) {
    const url = readUrl(process.env, 'DATABASE_URL', ['postgres', 'postgresql'])
    console.log(`Using the Postgres of DATABASE_URL, at ${url.host}`)
    return { url: url.href }
  }
  const databaseDirectory = join(dataDirectory, 'postgres')
  if (!existsSync(databaseDirectory)) console.log(`Creating a database in ${databaseDirectory}`)
  const server = await startPglite({ directory: databaseDirectory, port: state.ports.postgres, lock })
  return { url: server.url, server }
}
