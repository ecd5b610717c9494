import type { StepData } from '../model/views.ts'
import { encodeValue, parseJson } from '../model/json.ts'
import { limits } from '../model/limits.ts'
import { checkSwitchName } from '../model/names.ts'
import { isRecord, nameRules, Options } from './options.ts'
import { ranges } from './ranges.ts'

// The built-in steps as `Pipeline.steps` stores them: validated, with defaults filled in and durations in milliseconds.

export interface DelayData extends StepData {
  readonly stepType: 'util/delay'
  readonly min: number
  readonly max: number
  readonly forceDeepSleep: boolean
}

export interface WaitData extends StepData {
  readonly stepType: 'util/wait'
  readonly switch: string
  readonly equals: unknown
  readonly timeout?: number
}

/** Has either `pipeline`, or `field` and `map`. Look a value up in `map` with `Object.hasOwn`. */
export interface ChildPipelineData extends StepData {
  readonly stepType: 'util/child-pipeline'
  readonly pipeline?: string
  readonly field?: string
  readonly map?: Readonly<Record<string, string>>
  readonly defaultPipeline?: string
}

export interface ParallelData extends StepData {
  readonly stepType: 'util/parallel'
  readonly pipeline: string
  readonly over: string
  readonly onFailure: 'continue' | 'rollback'
  readonly concurrency: number
  readonly collect: boolean
}

export interface BranchesData extends StepData {
  readonly stepType: 'util/branches'
  readonly branches: Readonly<Record<string, string>>
}

export interface LoopData extends StepData {
  readonly stepType: 'util/loop'
  readonly pipeline: string
  readonly while: string
  readonly maxIterations: number
}

export type BuiltInData = DelayData | WaitData | ChildPipelineData | ParallelData | BranchesData | LoopData

/** Returns the name of the child pipeline that an option refers to. */
export type ChildNameResolver = (options: Options, key: string) => string

interface BuiltIn {
  allowedKeys: readonly string[]
  read(options: Options, resolveChildName: ChildNameResolver): BuiltInData
}

const builtIns: Record<BuiltInData['stepType'], BuiltIn> = {
  'util/delay': { allowedKeys: ['min', 'max', 'forceDeepSleep'], read: readDelay },
  'util/wait': { allowedKeys: ['switch', 'equals', 'timeout'], read: readWait },
  'util/child-pipeline': { allowedKeys: ['pipeline', 'field', 'map', 'defaultPipeline'], read: readChildPipeline },
  'util/parallel': { allowedKeys: ['pipeline', 'over', 'onFailure', 'concurrency', 'collect'], read: readParallel },
  'util/branches': { allowedKeys: ['branches'], read: readBranches },
  'util/loop': { allowedKeys: ['pipeline', 'while', 'maxIterations'], read: readLoop },
}

export const builtInTypes = Object.keys(builtIns)

export function isBuiltIn(stepType: string): stepType is BuiltInData['stepType'] {
  return Object.hasOwn(builtIns, stepType)
}

export function readBuiltIn(location: string, step: StepData, resolveChildName: ChildNameResolver): BuiltInData {
  const builtIn = builtIns[step.stepType as BuiltInData['stepType']]
  const options = new Options(`${location} (${step.stepType})`, step, [
    'stepType',
    ...builtIn.allowedKeys,
    'description',
  ])
  return { ...builtIn.read(options, resolveChildName), ...options.readDescription() }
}

function readDelay(options: Options): DelayData {
  if (!options.has('min') && !options.has('max')) options.throwError('give min, max or both')
  const min = options.readDuration('min', ranges.sleep) ?? 0
  const max = options.readDuration('max', ranges.sleep) ?? min
  if (min > max) options.throwError(`min (${min} ms) must not be longer than max (${max} ms)`)
  return { stepType: 'util/delay', min, max, forceDeepSleep: options.readBoolean('forceDeepSleep') }
}

function readWait(options: Options): WaitData {
  const name = options.runCheck(() => checkSwitchName(options.get('switch'), 'switch'))
  const equals = options.has('equals')
    ? options.runCheck(() => parseJson(encodeValue(options.get('equals'), 'equals')))
    : true
  if (equals === null) options.throwError('equals must be JSON other than null, since writing null deletes a switch')
  const timeout = options.readDuration('timeout', ranges.sleep)
  return { stepType: 'util/wait', switch: name, equals, ...(timeout !== undefined && { timeout }) }
}

function readPipelineMap(
  options: Options,
  key: string,
  keyDescription: string,
  resolveChildName: ChildNameResolver,
): Record<string, string> {
  const map = options.get(key)
  const names = isRecord(map) ? Object.keys(map) : []
  if (names.length === 0) options.throwExpected(key, `an object with a pipeline for ${keyDescription}`)
  const entries = new Options(`${options.location}, ${key}`, map)
  return Object.fromEntries(names.map((name) => [name, resolveChildName(entries, name)]))
}

function readChildPipeline(options: Options, resolveChildName: ChildNameResolver): ChildPipelineData {
  const stepType = 'util/child-pipeline'
  if (options.has('pipeline') === ['field', 'map', 'defaultPipeline'].some((key) => options.has(key))) {
    options.throwError('give either pipeline, or field and map with an optional defaultPipeline')
  }
  if (options.has('pipeline')) return { stepType, pipeline: resolveChildName(options, 'pipeline') }

  const map = readPipelineMap(options, 'map', "each of the field's values", resolveChildName)
  return {
    stepType,
    field: options.readName('field', nameRules.field),
    map,
    ...(options.has('defaultPipeline') && { defaultPipeline: resolveChildName(options, 'defaultPipeline') }),
  }
}

function readParallel(options: Options, resolveChildName: ChildNameResolver): ParallelData {
  return {
    stepType: 'util/parallel',
    pipeline: resolveChildName(options, 'pipeline'),
    over: options.readName('over', nameRules.field),
    onFailure: options.readChoice('onFailure', ['continue', 'rollback']),
    concurrency: options.readCount('concurrency') ?? 100,
    collect: options.readBoolean('collect'),
  }
}

function readBranches(options: Options, resolveChildName: ChildNameResolver): BranchesData {
  const branches = readPipelineMap(options, 'branches', 'each branch', resolveChildName)
  const branchCount = Object.keys(branches).length
  if (branchCount > limits.branches)
    options.throwError(`it has ${branchCount} branches; the limit is ${limits.branches}`)
  return { stepType: 'util/branches', branches }
}

function readLoop(options: Options, resolveChildName: ChildNameResolver): LoopData {
  return {
    stepType: 'util/loop',
    pipeline: resolveChildName(options, 'pipeline'),
    while: options.readName('while', nameRules.field),
    maxIterations: options.readCount('maxIterations') ?? 1000,
  }
}

/** The pipelines that a step may run inside its own transaction. */
export function getInlinePipelines(step: StepData): string[] {
  if (step.stepType !== 'util/child-pipeline' && step.stepType !== 'util/loop') return []
  const { pipeline, map = {}, defaultPipeline } = step as ChildPipelineData
  return [pipeline, ...Object.values(map), defaultPipeline].filter((name) => name !== undefined)
}

/** The pipelines that a step runs as child transactions. */
export function getChildTransactionPipelines(step: StepData): string[] {
  if (step.stepType === 'util/parallel') return [(step as ParallelData).pipeline]
  return step.stepType === 'util/branches' ? Object.values((step as BranchesData).branches) : []
}

export function getChildPipelines(step: StepData): string[] {
  return [...getInlinePipelines(step), ...getChildTransactionPipelines(step)]
}
