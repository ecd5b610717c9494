import { setTimeout as sleep } from 'node:timers/promises'
import type { Engine } from '../operations/engine.ts'
import type { Invocation } from '../operations/options.ts'
import { verifyStores } from '../operations/store-check.ts'
import type { Heartbeat } from '../redis/scripts/workers.ts'
import { type WaitConditions, WorkerSession, type WorkerSessionOptions } from './worker-session.ts'

export interface PollResult {
  /** `exited` ends the loop. After `unverified`, the stores are compared. */
  status: string
  /** The installed release, if the worker runs the app's code or uses its settings. */
  release?: string | undefined
  /** What to wait for before the next poll. */
  wait?: WaitConditions | undefined
}

export interface Worker {
  /** Sends one heartbeat, and adds a job to the session for each piece of work that it claims. */
  poll(getHeartbeat: () => Heartbeat): Promise<PollResult>
  /** Called when the loop ends, before the session waits for its jobs. */
  interruptJobs?(): void
}

export interface WorkerOptions extends WorkerSessionOptions {
  pool: string
  createWorker(session: WorkerSession): Worker
}

const verifyRetryMs = 500

/** The loop of every worker: runners, notification workers, the archiver and the sweeper. */
export async function runWorker(engine: Engine, invocation: Invocation, options: WorkerOptions): Promise<void> {
  const { pool, shard } = options
  await using session = new WorkerSession(engine, invocation, options)
  const worker = options.createWorker(session)
  let isVerifying = false

  // It runs as a job, so that heartbeats continue while Postgres is slow.
  async function verify(): Promise<void> {
    isVerifying = true
    try {
      await verifyStores(engine, shard)
    } catch (error) {
      engine.options.log.error(`Failed to compare the stores of shard ${shard}; no new work is claimed`, { error })
      await sleep(verifyRetryMs)
    }
    isVerifying = false
  }

  try {
    for (let sequence = 0; ; sequence++) {
      const getHeartbeat = (): Heartbeat => ({
        pool,
        worker: session.id,
        sequence,
        mode: session.mode,
        release: session.release,
      })
      const { status, release, wait } = await worker.poll(getHeartbeat)
      if (status === 'exited') return
      if (release) session.observeRelease(release)
      if (status === 'unverified') {
        if (!isVerifying) session.addJob(verify())
        await session.wait({ timeoutMs: verifyRetryMs, onJobEnd: true })
      } else if (wait) {
        await session.wait(wait)
      }
    }
  } finally {
    worker.interruptJobs?.()
  }
}
