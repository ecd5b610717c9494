import type { FinalStatus } from '../model/views.ts'

export interface Sleep {
  after?: number | undefined
  at?: number | undefined
  /** Names of switches, and of event queues after their prefix, separated by spaces. */
  wakeSwitch?: string | undefined
  /** Offload the transaction to the archive at once. */
  deep?: boolean | undefined
  /** Wake when all children have finished; also when one has failed; or when no more than this many are active. */
  wakeChildren?: 'finished' | 'failed' | number | undefined
}

/** The result of a run, or the reason why there was none. Outputs are JSON text. */
export type Outcome =
  /** `isReversible` is from a step that knows only at its end whether it has done something irreversible. */
  | { kind: 'succeeded'; output?: string | undefined; note?: string | undefined; isReversible?: boolean }
  /** With `wasInterrupted`, the step returned while a `once` call was pending, so it may have had an effect. */
  | { kind: 'failed'; note: string; output?: string | undefined; wasInterrupted?: boolean }
  | { kind: 'aborted'; note: string; output?: string | undefined }
  /** `pauseMs` pauses the step's resource. */
  | { kind: 'retry'; sleep: Sleep; state?: string | undefined; pauseMs?: number | undefined }
  | { kind: 'stuck'; note: string }
  /** It threw or timed out. Only an operator sees the text. */
  | { kind: 'error'; error: string }
  /** Crashes have used its last attempt. */
  | { kind: 'exhausted' }
  | { kind: 'entered'; pipeline: string }
  | { kind: 'checked'; output: string | undefined }
  /** An irreversible step is about to run. */
  | { kind: 'beginning' }
  /**
   * It did not run: a cancel came first, this runner is not the one to run it, it lacks its resource's permit, or it
   * must wait until `retryAt` or for the end of `pause`.
   */
  | { kind: 'notRun'; retryAt?: number; pause?: string }

/** Where the transaction goes when the commit is stored. */
export type NextAction =
  | { type: 'continue' | 'markStuck' }
  | { type: 'enqueue'; nodeGroup: string; throttle: string | undefined; isStart: boolean; pause?: string | undefined }
  | ({ type: 'sleep'; isRetry: boolean } & Sleep)
  | { type: 'finish'; status: FinalStatus }
