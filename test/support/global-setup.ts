import { execFileSync } from 'node:child_process'
import { chmodSync } from 'node:fs'
import { createServer } from 'node:http'
import type { TestProject } from 'vitest/node'
import type { RedisOptions } from '../../shared/redis/options.ts'
import { startServer } from '../e2e/deployed/listen.ts'
import { removeDirectory, createTempDirectory, startPostgres, startRedis } from './launch.ts'

declare module 'vitest' {
  interface ProvidedContext {
    redis: Omit<RedisOptions, 'namespace'>
    /** A GET of this URL starts Postgres if it is not running, and returns its connection URL. */
    postgresStarter: string
  }
}

export default async function setup(project: TestProject) {
  execFileSync(process.execPath, ['scripts/embed-sources.mjs'], { cwd: project.config.root, stdio: 'inherit' })

  // The teardown removes this directory, because a skipped or interrupted test cannot remove its own.
  const scratchDirectory = (process.env.TEST_SCRATCH = createTempDirectory('tests'))
  // Postgres may run as another user.
  chmodSync(scratchDirectory, 0o711)

  const redis = await startRedis()
  project.provide('redis', { url: redis.url, cluster: redis.cluster, shards: redis.shards })

  let postgres: ReturnType<typeof startPostgres> | undefined
  const server = createServer((_, response) => {
    postgres ??= startPostgres()
    postgres.then(
      ({ url }) => response.end(url),
      (error: Error) => response.writeHead(500).end(error.message),
    )
  })
  const starter = await startServer(server)
  project.provide('postgresStarter', starter.url)

  return async () => {
    starter.close()
    await Promise.all([redis.stop(), postgres?.then((running) => running.stop())])
    await removeDirectory(scratchDirectory)
  }
}
