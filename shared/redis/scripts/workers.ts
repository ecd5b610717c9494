// The sweeper's scripts, and what every worker's heartbeat shares: lua/workers/.
import type { Connection } from '../connection.ts'
import type { ScriptName } from '../script-source.ts'
import type { Store } from '../store.ts'

/** `exitIfIdle` is granted only while there is no work. `drain` claims no more, and `stop` follows when it has no job. */
export type WorkerMode = 'work' | 'exitIfIdle' | 'drain' | 'stop'

/** `more` and `empty` describe the pool's queue. For `unverified`, see lua/includes/store-check.lua. */
export type ClaimStatus = 'more' | 'empty' | 'unverified' | 'exited'

export interface Heartbeat {
  pool: string
  worker: string
  /** Counts the worker's claims. 0 joins the pool. */
  sequence: number
  mode: WorkerMode
  /** The release that was installed when the worker joined. */
  release: string | undefined
}

export interface Sweep {
  status: 'exited' | 'idle' | 'waiting'
  waitMs: number
  hasMessages: boolean
  /** For `runMaintenanceTask`. */
  tasks: string[]
}

export async function sweep(
  store: Store,
  shard: number,
  worker: string,
  mode: 'takeOver' | 'exitIfIdle' | 'stop',
): Promise<Sweep> {
  const [status, waitMs, hasMessages, ...tasks] = await store.call('workers/sweep', shard, [worker, mode])
  return { status: status as Sweep['status'], waitMs: Number(waitMs), hasMessages: hasMessages === '1', tasks }
}

const maintenanceScripts: Partial<Record<string, ScriptName>> = {
  wakeDue: 'workers/wake-due',
  reclaim: 'workers/reclaim',
  repair: 'workers/repair',
  reportUnread: 'events/report-unread',
  evict: 'archive/evict',
  abortChildren: 'children/abort',
}

/** Runs one bounded batch of a task. Any other name is a pool of a node group that is no longer deployed. */
export async function runMaintenanceTask(store: Store, shard: number, task: string): Promise<void> {
  const name = maintenanceScripts[task]
  await (name ? store.call(name, shard) : store.call('workers/drain-removed-node-group', shard, [task]))
}

/** Aborts one batch of children whose parent was aborted. Resolves to false if none was left. */
export async function abortNextChildren(store: Store, shard: number): Promise<boolean> {
  return Number((await store.call('children/abort', shard))[0]) > 0
}

export async function signalWorker(store: Store, shard: number, worker: string): Promise<void> {
  await store.call('workers/signal', shard, [worker])
}

/** Resolves to whether the worker was signalled within `waitMs`. */
export async function waitForSignal(
  store: Store,
  shard: number,
  { connection, worker, waitMs }: { connection: Connection; worker: string; waitMs: number },
): Promise<boolean> {
  const key = store.getKey(shard, `signal:${worker}`)
  return (await connection.send((client) => client.blpop(key, waitMs / 1000), 2 * waitMs)) !== null
}
