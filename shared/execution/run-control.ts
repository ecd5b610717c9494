import type { StoredEntry } from '../interpreter/cursor.ts'
import { InvalidValueError, LimitError } from '../model/errors.ts'
import type { Engine } from '../operations/engine.ts'
import { LeaseLostError } from '../redis/errors.ts'
import type { LeasedTransaction } from './leased-transaction.ts'

/** What a run shares with its executor, and not with the step's code. */
export interface RunControl {
  readonly engine: Engine
  readonly tx: LeasedTransaction
  /** In a rollback or an abandon: the entry that it undoes, with its number. */
  readonly undone: (StoredEntry & { entry: number }) | undefined
  /** Set once the run has ended. Calls on the step then reject with it. */
  readonly endedBy: Error | undefined
  abortController: AbortController | undefined
  /** The run's writes, one after another. The executor waits for them before the commit. */
  writes: Promise<unknown> | undefined
  /** Waits until the runner has memory for `byteCount` more bytes of payload. The run's timeout is paused meanwhile. */
  waitForMemory(byteCount: number): Promise<void>
  /** Ends the run with a permanent error or a LeaseLostError, whether or not the step's code catches it. */
  interrupt(error: Error): void
}

/** The step has returned or thrown. Writes that it began and did not await are still stored. */
export class RunEndedError extends Error {
  override readonly name: string = 'RunEndedError'
}

/** A run called `once` twice with one name, which would skip the second effect. */
export class OnceReusedError extends Error {
  override readonly name: string = 'OnceReusedError'
}

/** Another attempt would meet the same error, so it makes the transaction stuck at once. */
export function isPermanentError(error: unknown): error is Error {
  return error instanceof LimitError || error instanceof InvalidValueError || error instanceof OnceReusedError
}

/** Whether the run was ended from outside its code, which aborts `step.signal`. */
export function isAborted({ endedBy }: RunControl): boolean {
  return endedBy !== undefined && !(endedBy instanceof RunEndedError)
}

/** Interrupts the run if `call` fails permanently. A rejection counts as handled, since a step need not await it. */
export function guardCall<Value>(control: RunControl, call: () => Promise<Value>): Promise<Value> {
  const result = call()
  result.catch((error: unknown) => {
    if (isPermanentError(error) || error instanceof LeaseLostError) control.interrupt(error)
  })
  return result
}

/** Interrupts the run at once if `prepare` fails permanently, since the step may return before a rejection is handled. */
export function prepareOrInterrupt<Value>(control: RunControl, prepare: () => Value): Value {
  try {
    return prepare()
  } catch (error) {
    if (isPermanentError(error)) control.interrupt(error)
    throw error
  }
}

/** Runs `write` after the run's earlier writes. */
export function enqueueWrite<Value>(control: RunControl, write: () => Promise<Value>): Promise<Value> {
  const earlier = control.writes
  const result = guardCall(control, () => (earlier ? earlier.then(write) : write()))
  control.writes = Promise.allSettled([result])
  return result
}
