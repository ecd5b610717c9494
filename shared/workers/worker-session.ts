import { generateId } from '../model/ids.ts'
import type { Engine } from '../operations/engine.ts'
import type { Invocation } from '../operations/options.ts'
import type { Connection } from '../redis/connection.ts'
import { signalWorker, waitForSignal, type WorkerMode } from '../redis/scripts/workers.ts'
import type { SignalWait, Store } from '../redis/store.ts'

export interface WorkerSessionOptions {
  shard: number
  /** Each completed job extends the worker's idle timeout by this much, so a busy worker stays. */
  lingerMs: number
  /** The worker drains this long before its invocation ends. */
  longestJobMs: number
  /** How long each call to Redis is sent again. */
  callTimeoutMs: number
}

export interface WaitConditions {
  timeoutMs: number
  /** Also end the wait when the worker is signalled. */
  onSignal?: boolean
  /** Also end the wait when a job has ended. */
  onJobEnd?: boolean
}

const deadlineMarginMs = 5000
const signalWaitMs = 2000
const maxLingerMs = 3000

/** One invocation of a worker: its id, its signal, its jobs, and when it should exit. */
export class WorkerSession {
  /** Ids sort by age. */
  readonly id = `node-${Date.now().toString(36)}-${generateId().slice(0, 8)}`
  readonly engine: Engine
  readonly store: Store
  readonly shard: number
  jobCount = 0
  /** The release that was installed when the worker joined its pool. */
  release: string | undefined
  readonly #signalConnection: Connection
  readonly #stop: AbortSignal | undefined
  readonly #lingerMs: number
  #drainAt: number
  #idleAt = 0
  #idleTimer: NodeJS.Timeout | undefined
  #isListening = false
  #isBlocked = false
  #wasSignalled = false
  #hasJobEnded = false
  #onJobEnd: (() => void) | undefined
  #onSignal: (() => void) | undefined

  constructor(engine: Engine, { deadline, stop }: Invocation, options: WorkerSessionOptions) {
    this.engine = engine
    this.store = engine.store.forWorker(options.callTimeoutMs)
    this.shard = options.shard
    this.#signalConnection = this.store.borrowConnection()
    this.#stop = stop
    this.#lingerMs = options.lingerMs
    this.#drainAt = deadline - Math.min(options.longestJobMs + deadlineMarginMs, (deadline - Date.now()) * 0.9)
    stop?.addEventListener('abort', this.#signalSelf)
    this.#extendIdleTimeout()
  }

  get isDraining(): boolean {
    return Date.now() >= this.#drainAt || this.#stop?.aborted === true
  }

  get mode(): WorkerMode {
    if (this.isDraining) return this.jobCount > 0 ? 'drain' : 'stop'
    return this.idleTimeoutMs === 0 ? 'exitIfIdle' : 'work'
  }

  /** Infinity while it has a job. */
  get idleTimeoutMs(): number {
    return this.jobCount > 0 ? Infinity : Math.max(this.#idleAt - Date.now(), 0)
  }

  drain(): void {
    this.#drainAt = 0
  }

  /** A worker drains when another release is installed, so that a deploy takes effect under load too. */
  observeRelease(release: string): void {
    this.release ??= release
    if (this.release !== release) this.drain()
  }

  /** Counts a job until it ends. It must not reject. */
  addJob(job: Promise<unknown>): void {
    this.jobCount++
    void job.then(() => {
      this.jobCount--
      this.#extendIdleTimeout()
      this.#unblockWhenIdle()
      this.#hasJobEnded = true
      this.#onJobEnd?.()
    })
  }

  /** Makes a call that first blocks in Redis for this worker's signal: up to `waitMs`, or until its idle timeout. */
  async callAfterSignal<Result>(waitMs: number, call: (wait?: SignalWait) => Promise<Result>): Promise<Result> {
    if (waitMs === 0) return call()
    this.#isBlocked = true
    this.#unblockWhenIdle()
    try {
      return await call({ connection: this.#signalConnection, worker: this.id, waitMs })
    } finally {
      this.#isBlocked = false
    }
  }

  wait({ timeoutMs, onSignal, onJobEnd }: WaitConditions): Promise<void> {
    if (onSignal && !this.#isListening) void this.#listenForSignal()
    return new Promise((resolve) => {
      const endWait = (): void => {
        clearTimeout(timer)
        this.#onJobEnd = this.#onSignal = undefined
        if (onSignal) this.#wasSignalled = false
        this.#hasJobEnded = false
        // Jobs end in batches, and the worker should see the capacity that the whole batch frees.
        setImmediate(resolve)
      }
      const timer = setTimeout(endWait, timeoutMs)
      if (onJobEnd) this.#onJobEnd = endWait
      if (onSignal) this.#onSignal = endWait
      if ((onSignal && this.#wasSignalled) || (onJobEnd && this.#hasJobEnded)) endWait()
    })
  }

  /** Lambda freezes whatever is left running, so this waits for the worker's jobs and invocation requests. */
  async [Symbol.asyncDispose](): Promise<void> {
    while (this.jobCount > 0) await this.wait({ timeoutMs: signalWaitMs, onJobEnd: true })
    this.#stop?.removeEventListener('abort', this.#signalSelf)
    clearTimeout(this.#idleTimer)
    if (this.#isListening) this.store.closeConnection(this.#signalConnection)
    else this.store.returnConnection(this.#signalConnection)
    await this.store.waitForInvocations()
  }

  /** If the signal cannot be sent, the worker notices at its next heartbeat. */
  readonly #signalSelf = (): void => {
    signalWorker(this.store, this.shard, this.id).catch(() => {})
  }

  #extendIdleTimeout(): void {
    const now = Date.now()
    this.#idleAt = Math.min(Math.max(this.#idleAt, now) + this.#lingerMs, now + Math.max(maxLingerMs, this.#lingerMs))
  }

  #unblockWhenIdle(): void {
    if (!this.#isBlocked || this.jobCount > 0) return
    this.#idleTimer ??= setTimeout(() => {
      this.#idleTimer = undefined
      if (this.#isBlocked && this.idleTimeoutMs === 0) this.#signalSelf()
      else this.#unblockWhenIdle()
    }, this.idleTimeoutMs)
  }

  /** Redis ends a blocking call only ten times a second, so `wait` keeps its own timer beside this. */
  async #listenForSignal(): Promise<void> {
    this.#isListening = true
    const wait = { connection: this.#signalConnection, worker: this.id, waitMs: signalWaitMs }
    try {
      while (!(await waitForSignal(this.store, this.shard, wait)));
      this.#wasSignalled = true
      this.#onSignal?.()
    } catch {
      // The worker's own timer still wakes it, and its next call reports any lasting fault.
    }
    this.#isListening = false
  }
}
