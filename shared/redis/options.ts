import type { Log } from '../model/log.ts'

/** The event that invokes a worker. It carries no work, so a duplicate is harmless. */
export type InvocationRequest =
  | { pool: 'steps' | 'quarantine' | 'hooks'; nodeGroup: string; shard: number }
  | { pool: 'webhooks' | 'archiver' | 'sweeper'; shard: number }

/**
 * Invokes the request's function without waiting for it to run: a node group's step-runner for `steps`, `quarantine`
 * and `hooks`, webhook-delivery for `webhooks`, and the archiver and the sweeper for theirs.
 */
export type Invoker = (request: InvocationRequest) => Promise<void>

export interface RedisOptions {
  /** `redis://` or `rediss://`, with any user name and password in it. */
  url: string
  cluster: boolean
  shards: number
  /** Separates this deployment's keys from another's in the same Redis. */
  namespace: string
}

export interface StoreOptions {
  redis: RedisOptions
  invokeWorker: Invoker
  log: Log
}
