import { setTimeout as sleep } from 'node:timers/promises'
import type { Engine } from '../operations/engine.ts'
import type { Invocation } from '../operations/options.ts'
import { relayPages } from '../operations/relay.ts'
import { verifyStores } from '../operations/store-check.ts'
import { NotInstalledError } from '../redis/errors.ts'
import { readOutbox } from '../redis/scripts/permits.ts'
import { runMaintenanceTask, sweep } from '../redis/scripts/workers.ts'
import { claimScheduleJobs } from './scheduler.ts'
import { runWorker, type Worker } from './worker-loop.ts'
import type { WorkerSession } from './worker-session.ts'

const callTimeoutMs = 10_000
const relayRetryMs = 250

/** Relays one page of a shard's messages to each shard that they are for, and then deletes those that were applied. */
async function relayMessages({ engine, store, shard }: WorkerSession): Promise<void> {
  try {
    await relayPages(store, shard, await readOutbox(store, shard))
  } catch (error) {
    engine.options.log.warn(`Failed to relay the messages of shard ${shard}`, { error })
    await sleep(relayRetryMs)
  }
}

function createSweeper(session: WorkerSession, isTick: boolean): Worker {
  const { engine, store, shard, id } = session
  let isRelaying = false

  async function runTask(task: string): Promise<void> {
    if (task !== 'runSchedules') return runMaintenanceTask(store, shard, task)
    for (const job of await claimScheduleJobs(engine)) session.addJob(job)
  }

  return {
    async poll(getHeartbeat) {
      const mode = session.isDraining ? 'stop' : isTick && getHeartbeat().sequence === 0 ? 'takeOver' : 'exitIfIdle'
      const { status, waitMs, hasMessages, tasks } = await sweep(store, shard, id, mode)
      // Relaying is a job, so that a shard which cannot be reached delays no timer of this one.
      if (hasMessages && !isRelaying) {
        isRelaying = true
        session.addJob(relayMessages(session).then(() => (isRelaying = false)))
      }
      await Promise.all(tasks.map(runTask))
      const mustWait = status === 'waiting' && waitMs > 0
      return { status, wait: mustWait ? { timeoutMs: waitMs, onSignal: true, onJobEnd: true } : undefined }
    },
  }
}

function sweepShard(engine: Engine, shard: number, invocation: Invocation, isTick: boolean): Promise<void> {
  const createWorker = (session: WorkerSession): Worker => createSweeper(session, isTick)
  return runWorker(engine, invocation, {
    pool: 'sweeper',
    shard,
    lingerMs: 0,
    longestJobMs: 0,
    callTimeoutMs,
    createWorker,
  })
}

/** Processes a shard's deadlines, for as long as one is due before the next tick. */
export function runSweeper(engine: Engine, { shard }: { shard: number }, invocation: Invocation): Promise<void> {
  return sweepShard(engine, shard, invocation, false)
}

/**
 * The schedule's sweep of every shard. It replaces any sweeper that is alive, so that none runs without end. It also
 * compares the stores, so that an idle deployment notices a restored backup within a minute.
 */
export async function runTick(engine: Engine, invocation: Invocation): Promise<void> {
  const { store, options } = engine
  const compareStores = (shard: number): Promise<void> =>
    verifyStores(engine, shard).catch((error: unknown) => {
      if (error instanceof NotInstalledError || invocation.stop?.aborted) return
      options.log.warn(`Failed to compare the stores of shard ${shard}`, { error })
    })
  const results = await Promise.allSettled(
    store.listShards().flatMap((shard) => [sweepShard(engine, shard, invocation, true), compareStores(shard)]),
  )
  for (const result of results) {
    if (result.status === 'rejected' && !(result.reason instanceof NotInstalledError)) throw result.reason
  }
}
