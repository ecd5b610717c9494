// The interfaces between the harness, the benchmarks and the systems under test.
import type { Options, PeerParameters } from '../options.ts'
import type { Order } from '../workload.ts'
import type { RedisServer } from './servers.ts'
import type { Target } from './targets.ts'

export interface BenchmarkOptions extends Options {
  /** The name of the row or case. */
  name: string
}

export interface BenchmarkResult {
  targets?: Target[]
  /** Other fields appear only in the output of `--json`. */
  [field: string]: unknown
}

export type Benchmark = (options: BenchmarkOptions) => Promise<BenchmarkResult>

export type SystemName = 'txyard' | 'bullmq' | 'restate' | 'dbos'

/** What `createClient` in each `systems/<name>/client.ts` returns. */
export interface WorkloadClient {
  /** Resolves to the transaction's output. */
  runTransaction(pipeline: string, order: Order): Promise<unknown>
  /** Resolves when the transaction is stored. Only txyard and BullMQ implement it. */
  submitTransaction?(pipeline: string, order: Order): Promise<unknown>
  /** `address` is the one that the worker passed to `notifySleep`. */
  wakeTransaction(address: string, value: number): Promise<{ woke?: boolean } | void>
}

/** The argument of `startStack` in each `systems/<name>/stack.ts`. A system ignores the fields of the others. */
export interface StackOptions {
  /** Added to the environment of the processes that run steps. */
  env?: Record<string, string>
  /** Added to each reply from Redis. */
  delayMs?: number
  /** The concurrency of the load, from which BullMQ's defaults are derived. 1 by default. */
  inFlight?: number
  parameters?: PeerParameters
  /** How the caller reaches txyard. `connect` by default. */
  transport?: 'connect' | 'http' | 'unbatched'
  /** txyard's shard count. 1 by default. */
  shards?: number
  /** txyard's maximum number of runners per shard. 1 by default. */
  runners?: number
  /** Overrides of the txyard app's settings. */
  settings?: Record<string, string | number>
}

export interface FunctionUsage {
  invocations: number
  durationMs: number
}

export interface ArchiveBacklog {
  /** Entries of the archive queue. An entry is a transaction, or a batch of those that finished together. */
  unarchivedCount: number
  /** The age of the oldest of them. */
  lagMs: number
  /** Entries of the eviction queue. */
  unevictedCount: number
}

/** The running servers and workers of one system. */
export interface Stack {
  /** The argument of the system's `createClient`. It must be JSON. */
  clientOptions: unknown
  redis?: RedisServer
  /** Resolves to the cumulative usage of each Lambda function. */
  readUsage?(): Promise<Record<string, FunctionUsage>>
  readBacklog?(): Promise<ArchiveBacklog>
  /** Waits until the archive has exactly `expectedCount` rows with `status`. */
  waitUntilArchived?(status: string, expectedCount: number): Promise<void>
  /** Waits until the background work for `startedCount` successful transactions is complete. */
  drainBacklog?(startedCount: number): Promise<void>
}

export type WorkloadName = 'steps' | 'cycle' | 'wake' | 'timer' | 'submit'

/** A closed loop with `inFlight` concurrent transactions, or an open loop at `perSecond`. */
export type Load = { workload: WorkloadName } & ({ inFlight: number } | { perSecond: number })
