import type { StandardSchemaV1 } from '@standard-schema/spec'
import { limits } from '../model/limits.ts'
import type { Summary, StepData } from '../model/views.ts'
import type { Duration } from '../model/duration.ts'
import { encodeValue, parseJson } from '../model/json.ts'
import type { Mutex } from '../model/mutex.ts'
import { checkEventName, checkSwitchName } from '../model/names.ts'
import { formatValue } from '../model/format-value.ts'
import type { Pipeline, Throttle } from './app.ts'
import { isBuiltIn, readBuiltIn } from './built-ins.ts'
import type { CheckedSteps } from './checked-steps.ts'
import type { EventDefinition, MessageDefinition, SwitchDefinition } from './define-message.ts'
import type { StepDefinition } from './define-step.ts'
import type { FinalOutput, RequiredInput, Stored } from './flow.ts'
import type { ListedStep } from './listed-steps.ts'
import { isDefinition, isRecord, nameRules, Options } from './options.ts'
import { ranges } from './ranges.ts'
import type { Untyped } from './step.ts'

export interface ThrottleOptions {
  /** Transactions running at once. Sleepers do not count. */
  concurrency?: number | undefined
  /** Starts in each `per`. */
  rate?: number | undefined
  /** One second by default. */
  per?: Duration | undefined
  /** Gives each owner a limit of its own. */
  by?: 'owner' | undefined
}

type Schema = StandardSchemaV1 | undefined
type CallerInput<S, Steps> = S extends StandardSchemaV1 ? StandardSchemaV1.InferInput<S> : RequiredInput<Steps>
type FirstInput<S, Steps> = S extends StandardSchemaV1 ? Stored<StandardSchemaV1.InferOutput<S>> : RequiredInput<Steps>

export interface PipelineOptions<Name extends string, S extends Schema, Steps> {
  name: Name
  description?: string | undefined
  /** A Standard Schema (zod, valibot, ...). A start that fails it is refused, and the first step gets its output. */
  input?: S
  steps: CheckedSteps<FirstInput<NoInfer<S>, NoInfer<Steps>>, Steps>
  /** Where it runs: `'master'` by default. Each group is a Lambda function and an IAM role of its own. */
  nodeGroup?: string | undefined
  /** The switches that the owner's key may read and set. None by default. */
  clientSwitches?: readonly (string | SwitchDefinition)[] | undefined
  /** The events that the owner's key may send. None by default. */
  clientEvents?: readonly (string | EventDefinition)[] | undefined
  /** A write from outside that does not fit the schema of one of these is refused. */
  switches?: readonly SwitchDefinition[] | undefined
  events?: readonly EventDefinition[] | undefined
  /**
   * An owner's transactions with the same `name` (the pipeline's by default) and the same value at the input's dotted
   * path `by` run one at a time, in the order of their starts.
   */
  mutex?: { by: string; name?: string | undefined } | undefined
  /** Whether the owner's key may cancel. False by default. */
  cancellable?: boolean | undefined
  throttle?: ThrottleOptions | undefined
  /** Called at least once when the transaction is final. A throw is retried, and never alters the result. */
  onComplete?: ((summary: Summary) => unknown) | undefined
  /** Called at least once after the status or the progress changes. Changes may merge. */
  onChange?: ((summary: Summary) => unknown) | undefined
}

export interface PipelineDefinition<Name extends string = string, Input = Untyped, Output = unknown, Steps = unknown> {
  readonly kind: 'pipeline'
  readonly name: Name
  readonly pipeline: Omit<Pipeline, 'startable'>
  /** The steps and child pipelines that it lists by value, which are added to the app implicitly. */
  readonly stepDefinitions: readonly StepDefinition[]
  readonly childDefinitions: readonly PipelineDefinition[]
  /** For the compiler only: these are never set. */
  readonly '~types'?: { input: Input; output: Output }
  readonly '~input'?: (input: Input) => void
  /** Null if a schema decides what the steps are given. */
  readonly '~steps'?: Steps
}

const allowedKeys = [
  'name',
  'description',
  'input',
  'steps',
  'nodeGroup',
  'clientSwitches',
  'clientEvents',
  'switches',
  'events',
  'mutex',
  'cancellable',
  'throttle',
  'onComplete',
  'onChange',
]

export function definePipeline<
  const Name extends string,
  const Steps extends readonly ListedStep[],
  S extends Schema = undefined,
>(
  definition: PipelineOptions<Name, S, Steps>,
): PipelineDefinition<
  Name,
  CallerInput<S, Steps>,
  FinalOutput<FirstInput<S, Steps>, Steps>,
  S extends StandardSchemaV1 ? null : Steps
> {
  const options = Options.createNamed('Pipeline', definition, 'name', allowedKeys)
  const name = options.readName('name', nameRules.pipeline) as Name
  const { steps, ...definitions } = readSteps(options)
  const pipeline = {
    name,
    ...options.readDescription(),
    steps,
    input: options.has('input') ? options.readSchema('input') : undefined,
    nodeGroup: options.has('nodeGroup') ? options.readName('nodeGroup', nameRules.lambda) : 'master',
    clientSwitches: options
      .readList('clientSwitches')
      .map((each) => options.runCheck(() => checkSwitchName(each, 'Each of clientSwitches'))),
    clientEvents: options
      .readList('clientEvents')
      .map((each) => options.runCheck(() => checkEventName(each, 'Each of clientEvents'))),
    messages: readMessages(options),
    mutex: options.has('mutex') ? readMutex(options.readNested('mutex', ['by', 'name']), name) : undefined,
    cancellable: options.readBoolean('cancellable'),
    throttle: options.has('throttle')
      ? readThrottle(options.readNested('throttle', ['concurrency', 'rate', 'per', 'by']))
      : undefined,
    onComplete: options.readOptionalCallback<Pipeline['onComplete']>('onComplete'),
    onChange: options.readOptionalCallback<Pipeline['onChange']>('onChange'),
  }
  return { kind: 'pipeline', name, pipeline, ...definitions }
}

function readSteps(
  options: Options,
): Pick<PipelineDefinition, 'stepDefinitions' | 'childDefinitions'> & { steps: StepData[] } {
  const listedSteps = options.readList('steps')
  if (listedSteps.length === 0) options.throwError('steps must list at least one step')
  if (listedSteps.length > limits.steps)
    options.throwError(`it has ${listedSteps.length} steps; the limit is ${limits.steps}`)

  const stepDefinitions: StepDefinition[] = []
  const childDefinitions: PipelineDefinition[] = []
  function resolveChildName(parentOptions: Options, key: string): string {
    const child = parentOptions.get(key)
    if (!isDefinition<PipelineDefinition>(child, 'pipeline')) return parentOptions.readName(key, nameRules.pipeline)
    childDefinitions.push(child)
    return child.name
  }

  const steps = listedSteps.map((step, index): StepData => {
    const location = `${options.location}, step ${index + 1}`
    if (isDefinition<StepDefinition>(step, 'step')) {
      stepDefinitions.push(step)
      return { stepType: step.type, ...(step.description !== undefined && { description: step.description }) }
    }
    if (!isRecord(step) || step.stepType === undefined) {
      options.throwError(
        `step ${index + 1} must come from defineStep() or have a stepType, but it is ${formatValue(step)}`,
      )
    }
    const data = new Options(location, step)
    return isBuiltIn(data.readName('stepType', nameRules.stepType))
      ? readBuiltIn(location, step as StepData, resolveChildName)
      : readData(data, step as StepData)
  })
  return { steps, stepDefinitions, childDefinitions }
}

/** The step list is stored with each transaction, where a function would be dropped silently. */
function readData(options: Options, step: StepData): StepData {
  const functionKey = Object.keys(step).find((key) => typeof step[key] === 'function')
  if (functionKey !== undefined) options.throwExpected(functionKey, 'JSON')
  options.readDescription()
  return options.runCheck(() => parseJson(encodeValue(step, 'Its definition')) as StepData)
}

function readMutex(options: Options, pipelineName: string): Mutex {
  const name = options.has('name') ? options.readName('name', nameRules.pipeline) : pipelineName
  return { name, by: options.readName('by', nameRules.path) }
}

/** A definition in `clientSwitches` or `clientEvents` validates too, so that a client's value is never unchecked. */
function readMessages(options: Options): MessageDefinition[] {
  const listedForClients = [...options.readList('clientSwitches'), ...options.readList('clientEvents')]
  return [
    ...new Set([
      ...options.readDefinitions<SwitchDefinition>('switches', 'switch'),
      ...options.readDefinitions<EventDefinition>('events', 'event'),
      ...(listedForClients.filter(isRecord) as unknown as MessageDefinition[]),
    ]),
  ]
}

function readThrottle(options: Options): Throttle {
  if (!options.has('concurrency') && !options.has('rate')) options.throwError('give concurrency, rate or both')
  if (options.has('per') && !options.has('rate')) options.throwError('per means nothing without rate')
  return {
    concurrency: options.readCount('concurrency'),
    rate: options.readCount('rate'),
    perMs: options.readDuration('per', ranges.period) ?? 1000,
    byOwner: options.has('by') && options.readChoice('by', ['owner']) === 'owner',
  }
}
