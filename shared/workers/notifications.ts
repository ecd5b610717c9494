import { MemoryBudget } from '../execution/memory-budget.ts'
import { getSummaryValues, isOffloaded } from '../model/summary.ts'
import type { Engine } from '../operations/engine.ts'
import type { Invocation } from '../operations/options.ts'
import { readTransaction } from '../operations/read.ts'
import {
  type AttemptResult,
  claimNotifications,
  type Notification,
  recordAttempt,
} from '../redis/scripts/notifications.ts'
import type { Heartbeat } from '../redis/scripts/workers.ts'
import { type PollResult, runWorker, type Worker } from './worker-loop.ts'
import type { WorkerSession } from './worker-session.ts'

export interface NotificationPool {
  name: string
  shard: number
  /** How long one attempt may take. */
  attemptTimeoutMs: number
  maxConcurrentAttempts: number
  /** If it throws, the attempt does not count, and is made again when its lease expires. */
  attempt(notification: Notification, webhookRetriesMs: readonly number[]): Promise<AttemptResult>
}

/** A host that hangs occupies no more than this many of a worker's attempts. */
const maxPerPartition = 64
const heartbeatMs = 1000
/** How much longer than an attempt its lease lasts. */
const leaseMarginMs = 5000
const copiesOfPayload = 16

class NotificationWorker implements Worker {
  readonly #session: WorkerSession
  readonly #pool: NotificationPool
  readonly #memory: MemoryBudget
  readonly #inFlightByPartition = new Map<string, number>()

  constructor(session: WorkerSession, pool: NotificationPool) {
    this.#session = session
    this.#pool = pool
    this.#memory = new MemoryBudget(session.engine.options.memoryBytes / copiesOfPayload)
  }

  async poll(getHeartbeat: () => Heartbeat): Promise<PollResult> {
    const session = this.#session
    const claimedAt = Date.now()
    const { status, release, webhookRetriesMs, nextDueMs, notifications } = await claimNotifications(
      session.store,
      session.shard,
      getHeartbeat(),
      {
        leaseMs: this.#pool.attemptTimeoutMs + leaseMarginMs,
        capacity: this.#memory.isExhausted ? 0 : Math.max(this.#pool.maxConcurrentAttempts - session.jobCount, 0),
        maxPerPartition,
        inFlightByPartition: this.#inFlightByPartition,
      },
    )
    for (const notification of notifications) session.addJob(this.#process(notification, webhookRetriesMs, claimedAt))
    const timeoutMs = Math.min(nextDueMs, heartbeatMs, session.idleTimeoutMs)
    return { status, release, wait: status === 'more' ? undefined : { timeoutMs, onSignal: true, onJobEnd: true } }
  }

  #countInFlight(partition: string, amount: number): void {
    const count = (this.#inFlightByPartition.get(partition) ?? 0) + amount
    if (count > 0) this.#inFlightByPartition.set(partition, count)
    else this.#inFlightByPartition.delete(partition)
  }

  async #process(notification: Notification, webhookRetriesMs: readonly number[], claimedAt: number): Promise<void> {
    const { engine, store, shard } = this.#session
    const { id, partition, subject, byteCount } = notification
    this.#countInFlight(partition, 1)
    await this.#memory.acquire(notification, byteCount)
    try {
      if (subject.type === 'transaction' && isOffloaded(subject.summary)) {
        const { fields } = await readTransaction(engine, id)
        Object.assign(subject, { url: fields.get('webhook'), summary: getSummaryValues(fields) })
      }
      // If the process was suspended, another worker may have sent a later event by now.
      if (Date.now() - claimedAt > leaseMarginMs) return
      const startedAt = store.clock.now()
      const result = await this.#pool.attempt(notification, webhookRetriesMs)
      await recordAttempt(store, shard, this.#pool.name, notification, { ...result, startedAt })
    } catch (error) {
      engine.options.log.warn(`An attempt for ${id} was not recorded, and is repeated when its lease expires`, {
        pool: this.#pool.name,
        error,
      })
    } finally {
      this.#memory.release(notification)
      this.#countInFlight(partition, -1)
    }
  }
}

/** Attempts a pool's notifications, many at once, until its idle timeout. */
export function serveNotifications(engine: Engine, pool: NotificationPool, invocation: Invocation): Promise<void> {
  return runWorker(engine, invocation, {
    pool: pool.name,
    shard: pool.shard,
    lingerMs: 20,
    longestJobMs: pool.attemptTimeoutMs,
    callTimeoutMs: leaseMarginMs,
    createWorker: (session) => new NotificationWorker(session, pool),
  })
}
