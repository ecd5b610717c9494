import { randomUUID } from 'node:crypto'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import type { RunningServer } from '../servers/child.ts'
import { startPglite } from '../servers/pglite.ts'
import { findRedisProgram } from '../servers/redis-program.ts'
import { startRedisServer } from '../servers/redis.ts'

export interface SharedServers extends Disposable {
  redisUrl: string
  databaseUrl: string
}

/** How long unused servers keep running, so that the next test can reuse them. They also exit with this process. */
const idleTimeoutMs = 1000

let servers: [Promise<RunningServer>, Promise<RunningServer>] | undefined
let referenceCount = 0
let idleTimer: NodeJS.Timeout | undefined

function startServers(): NonNullable<typeof servers> {
  const name = `txyard-test-${randomUUID()}`
  const config = { appendonly: 'no', dbfilename: `${name}.rdb` }
  return [
    findRedisProgram().then((program) => startRedisServer({ program, directory: tmpdir(), config: () => config })),
    startPglite({ directory: join(tmpdir(), name), temporary: true }),
  ]
}

function stopServers(): void {
  for (const server of servers ?? []) server.then((running) => running.stop()).catch(() => {})
  servers = undefined
}

function releaseServers(): void {
  if (--referenceCount === 0) idleTimer = setTimeout(stopServers, idleTimeoutMs).unref()
}

/** All test apps of a process share one Redis and one Postgres, which leave no files when they exit. */
export async function acquireServers(): Promise<SharedServers> {
  referenceCount++
  clearTimeout(idleTimer)
  try {
    const [redis, postgres] = await Promise.all((servers ??= startServers()))
    redis.unref()
    postgres.unref()
    return { redisUrl: redis.url, databaseUrl: postgres.url, [Symbol.dispose]: releaseServers }
  } catch (error) {
    referenceCount--
    stopServers()
    throw error
  }
}
