import type { Log } from '../model/log.ts'
import type { StepData } from '../model/views.ts'
import type { Duration } from '../model/duration.ts'
import type { EventSender } from '../model/requests.ts'
import type { EventDefinition, MessageInput, SwitchDefinition } from './define-message.ts'
import type { PipelineDefinition } from './define-pipeline.ts'
import type { Stored } from './flow.ts'

/** JSON whose type nobody has stated. Like the result of `JSON.parse`, the compiler does not check it. */
// oxlint-disable-next-line typescript/no-explicit-any
export type Untyped = any

export type WokeBy = 'start' | 'switch' | 'event' | 'timer' | 'manual' | 'error' | 'crash'

export interface RetryOptions<State = unknown> {
  wakeSwitch?: string | SwitchDefinition | readonly (string | SwitchDefinition)[] | undefined
  /** Reruns at once if such an event is unconsumed, and otherwise when one arrives. */
  wakeEvent?: string | EventDefinition | readonly (string | EventDefinition)[] | undefined
  after?: Duration | undefined
  /** A date, milliseconds since the epoch, or an ISO 8601 time with its zone. */
  at?: Date | number | string | undefined
  /** JSON that the next runs of this step read as `step.state`. Without it, the stored state is kept. */
  state?: State | undefined
  /** Pauses the step's resource for every transaction until `after` or `at`, as for a 429 with Retry-After. */
  pauseResource?: boolean | undefined
}

export interface ReceivedEvent<Value = unknown> {
  /** The sender's `eventId`, or else a generated id. */
  id: string
  value: Value
  /** When it was received, in milliseconds since the epoch. */
  time: number
  sender: EventSender
}

export interface ReceiveOptions {
  /** 100 by default, and 1,000 at most. */
  limit?: number | undefined
}

export type StepStart<Input = Untyped> = {
  transactionType: PipelineDefinition<string, Input> | string
  metadata?: {
    externalId?: string | number | bigint | undefined
    webhook?: string | undefined
    progressReports?: boolean | undefined
    startAt?: Date | number | string | undefined
  }
} & ({} extends Input ? { data?: NoInfer<Input> } : { data: NoInfer<Input> })

/** Marks what `step.succeeded()` and its siblings return, so that no value of a user's is mistaken for a result. */
export const resultKind: unique symbol = Symbol.for('txyard.result')

export interface Succeeded<Output> {
  readonly [resultKind]: 'succeeded'
  /** Undefined passes the step's input on. */
  readonly output: Output
  readonly note: string | undefined
}

export interface Ended {
  readonly [resultKind]: 'failed' | 'aborted'
  readonly note: string
  readonly output: unknown
}

export interface Retry {
  readonly [resultKind]: 'retry'
  readonly options: RetryOptions
}

export interface Stuck {
  readonly [resultKind]: 'stuck'
  readonly note: string
}

export type StepResult<Output = unknown> = Succeeded<Output> | Ended | Retry | Stuck

export interface OnceCall {
  idempotencyKey: string
  /** An earlier run may have made this call and ended before its value was stored. */
  maybeRan: boolean
}

export interface Step<Input = unknown, State = Untyped> {
  readonly input: Input
  readonly definition: StepData
  readonly txId: string
  readonly owner: string
  readonly externalId: string | null
  /** Aborts when this run times out or loses its lease. */
  readonly signal: AbortSignal
  readonly log: Log
  /** The engine's clock, in milliseconds since the epoch. */
  readonly now: number
  readonly retryCounter: number
  /** When this step first returned `retry`, in milliseconds since the epoch. */
  readonly sleepingSince: number | null
  readonly wokeBy: WokeBy
  /** What this step last gave to `retry({ state })`. An `abandon` begins with the state of the run that it undoes. */
  readonly state: State | undefined

  idempotencyKey(name: string): string
  // The compiler reports the last overload's error, so the one for definitions is last.
  getSwitch<Value = Untyped>(name: string): Promise<Value | undefined>
  getSwitch<Value>(definition: SwitchDefinition<unknown, Value>): Promise<Value | undefined>
  /** False, with nothing changed, if the switch has a change that no step has read. */
  setSwitch<Name extends string | SwitchDefinition>(name: Name, value: MessageInput<Name> | null): Promise<boolean>
  /**
   * The unconsumed events, oldest first, after any that this run has received. They are consumed when the run's result is
   * stored. After an exception, a timeout, a crash or `stuck`, the next run gets them again.
   */
  receiveEvents<Value = Untyped>(name: string, options?: ReceiveOptions): Promise<ReceivedEvent<Value>[]>
  /** As with a name, but each value is the output of the definition's schema. */
  receiveEvents<Value>(
    definition: EventDefinition<unknown, Value>,
    options?: ReceiveOptions,
  ): Promise<ReceivedEvent<Value>[]>
  /** Starts an independent transaction of the same owner, exactly once for this step and `name`, and gives its txId. */
  startTransaction<StartInput = unknown>(name: string, request: StepStart<StartInput>): Promise<string>
  once<Value>(name: string, call: (context: OnceCall) => Value | Promise<Value>): Promise<Stored<Value>>
  recall<Value = Untyped>(name: string): Value | undefined
  addReference(reference: string): Promise<void>
  progressReport(value: unknown): Promise<void>

  succeeded(output?: undefined, note?: string): Succeeded<undefined>
  succeeded<Output>(output: Output, note?: string): Succeeded<Output>
  failed(note: string, output?: unknown): Ended
  aborted(note: string, output?: unknown): Ended
  retry(options?: RetryOptions<State>): Retry
  stuck(note: string): Stuck
}

export interface RollbackStep<Input = unknown, Output = unknown, State = Untyped> extends Step<Input, State> {
  readonly output: Output
}
