import { inject } from 'vitest'
import type { RedisOptions } from '../../shared/redis/options.ts'
import { createNamespace } from './launch.ts'

export * from './launch.ts'
export { waitUntil } from './wait-until.ts'

/** Returns options for the run's shared Redis, with a unique namespace. */
export function createTestRedisOptions(): RedisOptions {
  return { ...inject('redis'), namespace: createNamespace() }
}

/** Returns the URL of the run's shared Postgres, which starts at the first call. */
export async function getTestDatabaseUrl(): Promise<string> {
  const response = await fetch(inject('postgresStarter'))
  const text = await response.text()
  if (!response.ok) throw new Error(text)
  return text
}
