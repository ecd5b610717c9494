import { setImmediate as waitForImmediate } from 'node:timers/promises'
import type { App } from '../definition/app.ts'
import { builtInRules } from '../execution/built-ins/simple.ts'
import { executeTransaction, type ExecutionHost } from '../execution/execute.ts'
import { Finisher } from '../execution/finisher.ts'
import { type ClaimContext, LeasedTransaction } from '../execution/leased-transaction.ts'
import { MemoryBudget } from '../execution/memory-budget.ts'
import type { RunControl } from '../execution/run-control.ts'
import type { Runnable } from '../execution/runnable.ts'
import type { Plan } from '../interpreter/plan.ts'
import type { Engine } from '../operations/engine.ts'
import type { Invocation } from '../operations/options.ts'
import { getCachedPlan, readPlan } from '../operations/plans.ts'
import { LeaseLostError } from '../redis/errors.ts'
import { pingShard } from '../redis/scripts/admin.ts'
import { type ClaimedTransaction, Lease } from '../redis/scripts/lease.ts'
import type { Heartbeat } from '../redis/scripts/workers.ts'
import { LeaseWatchdog } from './lease-watchdog.ts'
import { type PollResult, runWorker, type Worker } from './worker-loop.ts'
import type { WorkerSession } from './worker-session.ts'

export interface RunnerRequest {
  pool: 'steps' | 'quarantine'
  nodeGroup: string
  shard: number
}

/** A payload is held as text, parsed, encoded again and in a socket's buffer. */
const copiesOfPayload = 16
/** All steps may return a value of 1 MB at once, and its text may take two bytes a character. That fills half of this. */
const memoryPerTransaction = 4 * 2 ** 20
/** Each step may open a socket, and Lambda allows 1,024 file descriptors. */
const maxConcurrentTransactions = 896

function getLongestMs(app: App, getMs: (rules: Runnable['rules']) => number): number {
  return Math.max(...[builtInRules, ...app.stepTypes.values()].map(getMs))
}

/** One invocation of a step-runner: it claims transactions and executes many at once, until its idle timeout. */
class Runner implements Worker, ExecutionHost {
  readonly engine: Engine
  readonly app: App
  readonly id: string
  readonly nodeGroup: string
  readonly isQuarantine: boolean
  readonly activeRuns = new Set<RunControl>()
  readonly #session: WorkerSession
  readonly #lease: Lease
  readonly #finisher: Finisher
  readonly #memory: MemoryBudget
  #maxTransactions: number
  #watchdog: LeaseWatchdog | undefined
  #isInterrupted = false
  #leaseExpiresAt = 0
  #nextHeartbeatAt = 0
  #isQueueEmpty = false
  #failure: Error | undefined

  constructor(session: WorkerSession, app: App, { pool, nodeGroup, shard }: RunnerRequest) {
    const { memoryBytes } = session.engine.options
    this.engine = session.engine
    this.app = app
    this.id = session.id
    this.nodeGroup = nodeGroup
    this.isQuarantine = pool === 'quarantine'
    this.#session = session
    this.#lease = new Lease(session.store, shard, session.id)
    this.#finisher = new Finisher(this.#lease)
    this.#maxTransactions = Math.min(
      Math.max(Math.floor(memoryBytes / memoryPerTransaction), 32),
      maxConcurrentTransactions,
    )
    this.#memory = new MemoryBudget(memoryBytes / copiesOfPayload)
  }

  get isDraining(): boolean {
    return this.#session.isDraining
  }

  hasLease(): boolean {
    return Date.now() < this.#leaseExpiresAt
  }

  async renewLease(): Promise<void> {
    const { leaseMs } = this.app.settings
    const sentAt = Date.now()
    if (!this.#isInterrupted) await this.#lease.renew(leaseMs)
    if (this.#isInterrupted) throw new LeaseLostError(this.id)
    this.#leaseExpiresAt = sentAt + leaseMs
  }

  getBlockerSince(time: number): string | undefined {
    const block = this.#watchdog?.lastBlock
    return block && block.time >= time ? block.stepType : undefined
  }

  reduceConcurrency(): void {
    const maxTransactions = Math.ceil(this.#session.jobCount / 2)
    if (maxTransactions >= this.#maxTransactions) return
    this.#maxTransactions = maxTransactions
    this.engine.options.log.warn('A step ran out of file descriptors; this runner takes fewer', { maxTransactions })
  }

  async isOutdatedFor(stepType: string): Promise<boolean> {
    const { store, shard } = this.#session
    const isOutdated = (await pingShard(store, shard)).stepTypes.includes(stepType)
    if (isOutdated) this.#session.drain()
    return isOutdated
  }

  async poll(getHeartbeat: () => Heartbeat): Promise<PollResult> {
    const session = this.#session
    const { leaseMs } = this.app.settings
    const heartbeatMs = Math.ceil(Math.min(leaseMs / 4, 1000))
    await this.#waitForCapacity()
    if (this.#failure) throw this.#failure
    const heartbeat = getHeartbeat()
    const capacity = this.#getCapacity()
    const waitMs = this.#isQueueEmpty && heartbeat.mode === 'work' && capacity > 0 ? heartbeatMs : 0
    const sentAt = Date.now()
    const claim = await session.callAfterSignal(waitMs, (wait) =>
      this.#lease.claim(heartbeat, { leaseMs, capacity }, wait),
    )
    this.#leaseExpiresAt = sentAt + leaseMs
    this.#watchdog?.recordRenewal()
    this.#nextHeartbeatAt = Date.now() + heartbeatMs
    // A runner that has reported no capacity is not signalled, so it must report again before it waits for a signal.
    this.#isQueueEmpty = claim.status === 'empty' && claim.transactions.length < capacity
    if (claim.transactions.length > 0) await this.#startTransactions(claim.transactions)
    return claim
  }

  /** Whatever the runner still has returns to the queue when its lease expires. */
  interruptJobs(): void {
    this.#leaseExpiresAt = 0
    this.#isInterrupted = true
    this.#watchdog?.stop()
    for (const run of this.activeRuns) run.interrupt(new LeaseLostError(this.id))
  }

  #getCapacity(): number {
    const { jobCount } = this.#session
    if (this.isQuarantine) return jobCount === 0 ? 1 : 0
    return this.#memory.isExhausted ? 0 : Math.max(this.#maxTransactions - jobCount, 0)
  }

  /** Waits until there is a reason to claim, or the next heartbeat is due. */
  async #waitForCapacity(): Promise<void> {
    const session = this.#session
    const isBusy = (): boolean => (session.isDraining ? session.jobCount > 0 : this.#getCapacity() <= 0)
    while (!this.#failure && Date.now() < this.#nextHeartbeatAt && isBusy()) {
      await session.wait({ timeoutMs: this.#nextHeartbeatAt - Date.now(), onJobEnd: true })
    }
  }

  async #startTransactions(transactions: ClaimedTransaction[]): Promise<void> {
    this.#watchdog ??= new LeaseWatchdog(
      this.#lease,
      this.app.settings.leaseMs,
      getLongestMs(this.app, (rules) => rules.timeoutMs),
      this.engine.options.log,
    )
    const context: ClaimContext = { lease: this.#lease, finisher: this.#finisher, memory: this.#memory, isFresh: true }
    setImmediate(() => (context.isFresh = false))
    for (const claimed of transactions) {
      const planId = claimed.fields.get('plan')!
      // The next claim waits for this too, or its transactions would overtake these.
      const plan = getCachedPlan(planId) ?? (await readPlan(this.engine, this.#session.shard, planId))
      this.#session.addJob(this.#execute(context, plan, claimed))
    }
    // Quick steps send their results in the next iteration of the event loop, and should go before a call that blocks.
    if (this.#isQueueEmpty) await waitForImmediate().then(waitForImmediate)
  }

  async #execute(context: ClaimContext, plan: Plan, claimed: ClaimedTransaction): Promise<void> {
    let tx: LeasedTransaction | undefined
    try {
      tx = new LeasedTransaction(context, plan, claimed)
      await executeTransaction(this, tx)
    } catch (error) {
      // The transaction may still be under this runner's lease, and only ending that lease returns it to the queue.
      this.#failure ??= error as Error
    } finally {
      if (tx) this.#memory.release(tx)
    }
  }
}

export function runSteps(engine: Engine, app: App, request: RunnerRequest, invocation: Invocation): Promise<void> {
  return runWorker(engine, invocation, {
    pool: `${request.pool}:${request.nodeGroup}`,
    shard: request.shard,
    lingerMs: request.pool === 'quarantine' ? 0 : app.settings.lingerMs,
    longestJobMs: getLongestMs(app, (rules) => rules.timeoutMs + rules.settleTimeMs),
    callTimeoutMs: app.settings.leaseMs,
    createWorker: (session) => new Runner(session, app, request),
  })
}
