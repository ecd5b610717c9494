import type { Task } from '../interpreter/cursor.ts'
import type { Outcome } from '../interpreter/outcome.ts'
import { findDescriptorError } from '../model/descriptors.ts'
import { InvalidValueError, LimitError } from '../model/errors.ts'
import type { Engine } from '../operations/engine.ts'
import { LeaseLostError } from '../redis/errors.ts'
import type { LeasedTransaction } from './leased-transaction.ts'
import { OnceCalls } from './once-calls.ts'
import { describeError } from './results.ts'
import { isPermanentError, OnceReusedError, type RunControl, RunEndedError } from './run-control.ts'
import type { Runnable } from './runnable.ts'
import { StepContext } from './step-context.ts'

/** What a run needs of its runner. */
export interface RunHost {
  readonly engine: Engine
  /** The runs that are waiting, through which the runner interrupts them. */
  readonly activeRuns: Set<RunControl>
  /** The step type that was found blocking the event loop after `time`, if any. */
  getBlockerSince(time: number): string | undefined
  /** Called when a step cannot open a file descriptor. */
  reduceConcurrency(): void
}

/** The longest wait before a run that lacked a file descriptor is tried again. */
const descriptorRetryMs = 1000
const runEnded = new RunEndedError('This run of the step has returned; await its calls before returning')

/** The outcome of an error that another attempt would meet again. */
export function createStuckOutcome({ definition }: Task, error: Error): Outcome {
  let problem = 'cannot continue'
  if (error instanceof LimitError) problem = 'passed a limit'
  if (error instanceof InvalidValueError) problem = 'produced an invalid value'
  if (error instanceof OnceReusedError) problem = 'reused a name'
  return { kind: 'stuck', note: `The step "${definition.stepType}" ${problem}: ${error.message}` }
}

/** One run of a task. It ends with the first of its result, its timeout, a permanent error and the loss of its lease. */
export class StepExecutor implements RunControl {
  readonly engine: Engine
  readonly tx: LeasedTransaction
  readonly undone: RunControl['undone']
  endedBy: Error | undefined
  abortController: AbortController | undefined
  writes: Promise<unknown> | undefined
  readonly #host: RunHost
  readonly #task: Task
  #onceCalls: OnceCalls | undefined
  #outcome: Outcome | undefined
  #leaseError: LeaseLostError | undefined
  #endedAt = 0
  #timeoutAt = 0
  #pauseCount = 0
  #pausedAt = 0
  #hadPendingCalls = false
  #endWait: (() => void) | undefined

  constructor(host: RunHost, tx: LeasedTransaction, task: Task, undone: RunControl['undone']) {
    this.engine = host.engine
    this.#host = host
    this.tx = tx
    this.undone = undone
    this.#task = task
  }

  get onceCalls(): OnceCalls {
    return (this.#onceCalls ??= new OnceCalls(this))
  }

  /** Rejects only if the lease is lost. */
  async run(runnable: Runnable): Promise<Outcome> {
    const { timeoutMs } = runnable.rules
    const startedAt = Date.now()
    this.#timeoutAt = startedAt + timeoutMs
    this.#invoke(runnable)
    const invokeMs = Date.now() - startedAt
    while (!this.endedBy) {
      await this.#wait(this.#pauseCount > 0 ? timeoutMs : this.#timeoutAt - Date.now())
      if (this.endedBy || this.#pauseCount > 0 || Date.now() < this.#timeoutAt) continue
      const { stepType } = this.#task.definition
      this.#timeOut(timeoutMs, invokeMs >= timeoutMs ? stepType : this.#host.getBlockerSince(startedAt))
    }
    if (this.#onceCalls) await this.#settleOnceCalls(this.#onceCalls, runnable)
    if (this.writes && !this.#leaseError) await this.writes
    if (this.#leaseError) throw this.#leaseError
    if (this.#onceCalls?.hasUnstoredValue) this.tx.cursor.step!.outcomeUnknown = true
    return this.#outcome!
  }

  interrupt(error: Error): void {
    if (error instanceof LeaseLostError) {
      this.#leaseError = error
      this.#end(error, undefined)
      this.abortController?.abort(error)
      this.#endWait?.()
    } else {
      // This replaces an earlier outcome too: a value that arrives after the run has ended can be invalid as well.
      const outcome = this.#outcome?.kind === 'stuck' ? this.#outcome : createStuckOutcome(this.#task, error)
      this.#end(error, outcome)
      this.#outcome = outcome
    }
  }

  async waitForMemory(byteCount: number): Promise<void> {
    if (this.#pauseCount++ === 0) this.#pausedAt = Date.now()
    await this.tx.memory.acquire(this.tx, byteCount)
    if (--this.#pauseCount === 0) this.#timeoutAt += Date.now() - this.#pausedAt
    if (!this.endedBy) this.#endWait?.()
  }

  #invoke(runnable: Runnable): void {
    try {
      const result = runnable.run(new StepContext(this, this.#task.definition), this)
      if (!(result instanceof Promise)) return this.#end(runEnded, result)
      result.then(
        (outcome) => this.#end(runEnded, outcome),
        (error: unknown) => this.#handleError(error),
      )
    } catch (error) {
      this.#handleError(error)
    }
  }

  /** Resolves when `#endWait` is called, or after `timeoutMs`. */
  async #wait(timeoutMs: number): Promise<void> {
    const { activeRuns } = this.#host
    const { promise, resolve } = Promise.withResolvers<void>()
    const timer = setTimeout(resolve, Math.max(timeoutMs, 0))
    this.#endWait = resolve
    activeRuns.add(this)
    await promise
    activeRuns.delete(this)
    clearTimeout(timer)
  }

  /** Waits for the calls that outlive the run, and delays the next run if the effect of one remains unknown. */
  async #settleOnceCalls(calls: OnceCalls, { rules }: Runnable): Promise<void> {
    const { settleTimeMs, irreversible } = rules
    if (calls.isPending && !this.#leaseError) {
      void calls.waitUntilSettled().then(() => this.#endWait?.())
      await this.#wait(settleTimeMs)
    }
    calls.close()
    // Nothing undoes an irreversible step, and a gateway's 504 looks like any other error that the step did not handle.
    if (calls.mayBeInProgress(irreversible && this.#outcome?.kind === 'error'))
      this.tx.cursor.settlesAt = this.#endedAt + settleTimeMs
    if (this.#hadPendingCalls && this.#outcome?.kind === 'failed') this.#outcome.wasInterrupted = true
  }

  #handleError(error: unknown): void {
    if (this.endedBy) return
    if (isPermanentError(error) || error instanceof LeaseLostError) return this.interrupt(error)
    if (!findDescriptorError(error)) return this.#end(runEnded, { kind: 'error', error: describeError(error) })
    // The runner's other steps hold the descriptors, so this uses no attempt.
    this.#host.reduceConcurrency()
    const retryAt = this.engine.store.clock.now() + Math.ceil(descriptorRetryMs * (0.5 + Math.random() / 2))
    this.#end(runEnded, { kind: 'notRun', retryAt })
  }

  #timeOut(timeoutMs: number, blocker: string | undefined): void {
    const cause = blocker ? `; the step "${blocker}" blocked the event loop` : ''
    const error = new DOMException(`The step timed out after ${timeoutMs} ms${cause}`, 'TimeoutError')
    this.#end(error, { kind: 'error', error: error.message })
  }

  #end(reason: Error, outcome: Outcome | undefined): void {
    if (this.endedBy) return
    this.endedBy = reason
    this.#outcome = outcome
    if (outcome && 'output' in outcome && outcome.output) this.tx.holdPayload(outcome.output)
    if (this.#onceCalls) {
      this.#endedAt = this.engine.store.clock.now()
      this.#hadPendingCalls = this.#onceCalls.isPending
    }
    if (reason !== runEnded) this.abortController?.abort(reason)
    this.#endWait?.()
  }
}
