import type { Duration } from '../model/duration.ts'
import type { StepType } from './app.ts'
import { isBuiltIn } from './built-ins.ts'
import type { ResourceDefinition } from './define-resource.ts'
import type { Passed } from './flow.ts'
import { nameRules, Options } from './options.ts'
import { ranges } from './ranges.ts'
import type { RollbackStep, Step, StepResult, Succeeded, Untyped } from './step.ts'

type OutputOfResult<Result> = Result extends Succeeded<infer Output> ? Output : never

export interface StepOptions<Input, Result extends StepResult, State = Untyped> {
  /** Running transactions find their code by it, so it stays the same from one deploy to the next. */
  type: string
  description?: string | undefined
  /** Runs at least once, and again from its top after each sleep, throw, timeout or crash. */
  invoke: (step: Step<Input, State>) => Result | Promise<Result>
  /** Undoes a step that succeeded. Write it below `invoke`, from which the type of `step.output` is inferred. */
  rollback?: ((step: RollbackStep<Input, Passed<Input, OutputOfResult<Result>>>) => unknown) | undefined
  /**
   * Undoes a step that had begun, but not ended, when the transaction was cancelled or ran out of attempts. If a step
   * has `rollback` and no `abandon`, that makes the transaction `stuck`. `abandon() {}` states that there is nothing to undo.
   */
  abandon?: ((step: Step<Input, NoInfer<State>>) => unknown) | undefined
  /** Once it has begun, cancel is refused. Once it has succeeded, a later failure is `stuck` and undoes nothing. */
  irreversible?: boolean | undefined
  /** For one run: 30 s by default, and 10 minutes at most. */
  timeout?: Duration | undefined
  /**
   * How long a request of an interrupted run may still take effect: 2 minutes by default, and 4 at most. The runner waits
   * this long for a pending `once` call, and delays the next attempt or `abandon` by it if the outcome is unknown. Set it
   * to 0 if the provider honours idempotency keys.
   */
  settleTime?: Duration | undefined
  /** Runs in a row that may throw, time out or crash: 20 by default. */
  attempts?: number | undefined
  /** The wait between attempts, which grows from `initial` (1 s) to `max` (5 minutes). */
  backoff?: { initial?: Duration | undefined; max?: Duration | undefined } | undefined
  /** With no attempts left: wait for an operator (the default), or fail and roll back. */
  onExhausted?: 'stuck' | 'fail' | undefined
  /** Each run of `invoke`, `rollback` and `abandon` first waits for a permit of this resource. */
  resource?: ResourceDefinition | undefined
}

/** An `Output` of undefined stands for the input, passed on. */
export interface StepDefinition<Input = Untyped, Output = Untyped> extends StepType {
  readonly kind: 'step'
  readonly description?: string
  /** For the compiler only: these are never set. */
  readonly '~input'?: (input: Input) => void
  readonly '~output'?: [Output]
}

const allowedKeys = [
  'type',
  'description',
  'invoke',
  'rollback',
  'abandon',
  'irreversible',
  'timeout',
  'settleTime',
  'attempts',
  'backoff',
  'onExhausted',
  'resource',
]

/** State the input's type on `invoke`, as in `invoke(step: Step<Order>)` or `Step<Order, State>`; the output's is inferred. */
export function defineStep<Input = Untyped, Result extends StepResult = StepResult, State = Untyped>(
  definition: StepOptions<Input, Result, State>,
): StepDefinition<Input, OutputOfResult<Result>> {
  const options = Options.createNamed('Step', definition, 'type', allowedKeys)
  const type = options.readName('type', nameRules.stepType)
  if (isBuiltIn(type)) options.throwError('that type is built in; choose another')
  return {
    kind: 'step',
    type,
    ...options.readDescription(),
    invoke: options.readCallback('invoke'),
    rollback: options.readOptionalCallback('rollback'),
    abandon: options.readOptionalCallback('abandon'),
    irreversible: options.readBoolean('irreversible'),
    timeoutMs: options.readDuration('timeout', ranges.timeout) ?? 30_000,
    settleTimeMs: options.readDuration('settleTime', ranges.settleTime) ?? 120_000,
    attempts: options.readCount('attempts') ?? 20,
    backoff: readBackoff(options.readNested('backoff', ['initial', 'max'])),
    onExhausted: options.readChoice('onExhausted', ['stuck', 'fail'], 'stuck'),
    resource: options.has('resource')
      ? options.checkDefinition<ResourceDefinition>(options.get('resource'), 'resource', 'resource')
      : undefined,
  }
}

function readBackoff(options: Options): StepType['backoff'] {
  const max = options.readDuration('max', ranges.sleep)
  const initialMs = options.readDuration('initial', ranges.sleep) ?? Math.min(1000, max ?? Infinity)
  const maxMs = max ?? Math.max(300_000, initialMs)
  if (initialMs > maxMs) options.throwError('initial must not be longer than max')
  return { initialMs, maxMs }
}
