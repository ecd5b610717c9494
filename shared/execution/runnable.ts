import type { App, StepType } from '../definition/app.ts'
import { checkInput } from '../definition/check-input.ts'
import { TxyardError } from '../model/errors.ts'
import type { Task } from '../interpreter/cursor.ts'
import type { Outcome } from '../interpreter/outcome.ts'
import type { Plan } from '../interpreter/plan.ts'
import type { StepRules } from '../interpreter/draft.ts'
import { encodeValue, parseJson } from '../model/json.ts'
import { getMutexKey, splitPermitKeys } from '../model/mutex.ts'
import { limits } from '../model/limits.ts'
import { builtInRules, simpleBuiltIns } from './built-ins/simple.ts'
import { runBranches } from './built-ins/branches.ts'
import { createFanOutRunnable } from './built-ins/children.ts'
import { runParallel } from './built-ins/parallel.ts'
import type { LeasedTransaction } from './leased-transaction.ts'
import { isResult, toOutcome } from './results.ts'
import type { RunControl } from './run-control.ts'
import type { StepContext } from './step-context.ts'

/** The code for a task, whether it is the app's or the engine's. */
export interface Runnable {
  rules: StepRules & { timeoutMs: number; settleTimeMs: number }
  /** It reads its input itself, when it needs it. */
  readsOwnInput?: boolean
  run(step: StepContext, control: RunControl): Outcome | Promise<Outcome>
}

const fanOuts = new Map([
  ['util/parallel', runParallel],
  ['util/branches', runBranches],
])

function describeMissingUndo({ type }: StepType, phase: string): string {
  const problem =
    phase === 'abandon'
      ? `The step "${type}" was interrupted and has no abandon, so its effect may remain`
      : `The step "${type}" no longer has its rollback`
  return `${problem}. Undo it manually and skip, or deploy its ${phase} and resume`
}

function createAppRunnable(type: StepType, phase: 'invoke' | 'rollback' | 'abandon'): Runnable {
  const isUndo = phase !== 'invoke'
  const hasResource = type.resource !== undefined
  return {
    rules: type,
    run(step) {
      const code = type[phase]
      if (!code) return { kind: 'stuck', note: describeMissingUndo(type, phase) }
      const value = code(step)
      if (isResult(value)) return toOutcome(value, isUndo, step.now, hasResource)
      return Promise.resolve(value).then((result) => toOutcome(result, isUndo, step.now, hasResource))
    },
  }
}

/** A start without the app, and a child's, takes its mutex by the input as it was before the schema was applied. */
function hasOtherMutexKey({ plan, cursor, owner, fields }: LeasedTransaction, checkedInput: string): boolean {
  const { pipeline } = cursor.frames[0]!
  const mutex = cursor.frames.length === 1 && plan.get(pipeline)!.mutex
  if (!mutex) return false
  return !splitPermitKeys(fields.get('mutexes')).includes(getMutexKey(pipeline, mutex, owner, parseJson(checkedInput)))
}

/** A pipeline that is no longer deployed has no schema to fail. */
function createInputCheck(app: App, pipeline: string): Runnable {
  return {
    rules: builtInRules,
    async run(step, { tx }) {
      try {
        const output = encodeValue(
          await checkInput({ name: pipeline, ...app.pipelines.get(pipeline) }, step.input),
          'its input',
          Math.max(limits.valueBytes, Buffer.byteLength(tx.fields.get(tx.cursor.input)!)),
        )
        if (hasOtherMutexKey(tx, output)) {
          const note = `The schema of "${pipeline}" changes the value of its mutex; normalize it first, or give connect() the app`
          return { kind: 'failed', note }
        }
        return { kind: 'checked', output: output === tx.fields.get(tx.cursor.input) ? undefined : output }
      } catch (error) {
        if (error instanceof TxyardError && error.code === 'invalid_input')
          return { kind: 'failed', note: error.message }
        throw error
      }
    },
  }
}

/** Undefined if the task's step type is not registered. */
export function getRunnable(app: App, plan: Plan, { phase, pipeline, definition }: Task): Runnable | undefined {
  if (phase === 'check') return createInputCheck(app, pipeline)
  const type = app.stepTypes.get(definition.stepType)
  if (type) return createAppRunnable(type, phase)
  const runFanOut = fanOuts.get(definition.stepType)
  return runFanOut
    ? createFanOutRunnable(app, plan, definition, phase, runFanOut)
    : simpleBuiltIns.get(definition.stepType)
}
