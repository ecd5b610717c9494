import type { StepData, FinalStatus } from '../model/views.ts'
import { getThrottleName, type Plan } from './plan.ts'

// Inputs and outputs are hash fields of their own, and these types hold only the field names. A commit therefore writes
// the same few hundred bytes however large the payloads or long the history.

/** A pipeline that is in progress. */
export interface Frame {
  /** Its flow entry: that of the step which entered it, or 0 for the transaction's own pipeline. */
  entry: number
  pipeline: string
  index: number
  input: string
  enteredAt: number
  /** If the step at `index` is a loop: how many iterations it has completed. */
  iterationCount?: number | undefined
}

/** A step that has something to undo. Each one's flow entry holds the one before it, so they form a stack. */
export interface Undoable {
  entry: number
  phase: 'rollback' | 'abandon'
  pipeline: string
  index: number
  parent: number
  /** Set once it is being undone. */
  throttle?: string | undefined
  /** Set if a deploy added the rollback after the step succeeded. The step is then not on the stack, and `top` is. */
  stack?: { top?: Undoable | undefined } | undefined
}

/** The step, rollback or abandon that is in progress. It becomes a flow entry when it ends. */
export interface OpenStep {
  entry: number
  enteredAt: number
  /** When it first ran. */
  startedAt?: number | undefined
  /** Its `once` values are numbered from here. */
  onceFrom: number
  /** A run ended without storing the value of a call that it may have made. */
  outcomeUnknown?: true | undefined
  failures?: number | undefined
  error?: string | undefined
  /** The value of the field `crashes` when a runner last accounted for it. */
  seenCrashes?: number | undefined
  /** The size of the field `stepState`, if there is one. */
  stateBytes?: number | undefined
}

export interface Ending {
  status: FinalStatus
  note?: string | undefined
}

/** A transaction's position in its plan: the field `stateJSON`. */
export interface Cursor {
  /** Outermost first. */
  frames: Frame[]
  step?: OpenStep | undefined
  /** How many flow entries have been numbered. */
  entryCount: number
  input: string
  /** The input has yet to pass the schema of the pipeline that it is entering. */
  unchecked?: true | undefined
  undo?: Undoable | undefined
  /** Set once the steps are being undone. */
  ending?: Ending | undefined
  irreversible?: 'begun' | 'done' | undefined
  note?: string | undefined
  node?: string | undefined
  /** No user code runs before this time, because a request of an interrupted run may still be in flight. */
  settlesAt?: number | undefined
}

/** The field `flow:<entry>`. */
export interface StoredEntry {
  parent: number
  index: number
  phase?: 'rollback' | 'abandon' | undefined
  undoes?: number | undefined
  /** The child pipeline that the step ran. */
  pipeline?: string | undefined
  /** Entered, first run, ended. */
  times: [number, number, number]
  node?: string | undefined
  input: string
  output?: string | undefined
  note?: string | undefined
  /** Absent for `success`. */
  status?: FinalStatus | undefined
  failures?: number | undefined
  error?: string | undefined
  sleeps?: number | undefined
  /** The numbers of its `once` values: from, and up to. */
  once?: [number, number] | undefined
  previous?: Undoable | undefined
}

/** What is to run next, and where. */
export interface Task {
  phase: 'check' | 'invoke' | 'rollback' | 'abandon'
  pipeline: string
  definition: StepData
  nodeGroup: string
  throttle: string | undefined
}

// These two functions give every cursor the same hidden class, which a spread would not. It halves the interpreter's time.

export function openStep(entry: number, enteredAt: number, onceFrom: number, source?: OpenStep): OpenStep {
  return {
    entry,
    enteredAt,
    onceFrom,
    startedAt: source?.startedAt,
    outcomeUnknown: source?.outcomeUnknown,
    failures: source?.failures,
    error: source?.error,
    seenCrashes: source?.seenCrashes,
    stateBytes: source?.stateBytes,
  }
}

export function cloneCursor(cursor: Cursor): Cursor {
  const { step, entryCount, input, unchecked, undo, ending, irreversible, note, node, settlesAt } = cursor
  return {
    frames: cursor.frames.map((frame) => ({
      entry: frame.entry,
      pipeline: frame.pipeline,
      index: frame.index,
      input: frame.input,
      enteredAt: frame.enteredAt,
      iterationCount: frame.iterationCount,
    })),
    step: step && openStep(step.entry, step.enteredAt, step.onceFrom, step),
    entryCount,
    input,
    unchecked,
    undo,
    ending,
    irreversible,
    note,
    node,
    settlesAt,
  }
}

/** `pipelines` are nested, outermost first. */
export function getInnermostThrottle(
  plan: Plan,
  pipelines: readonly { pipeline: string }[],
  owner: string,
): string | undefined {
  let throttle: string | undefined
  for (const { pipeline } of pipelines) throttle = getThrottleName(plan, pipeline, owner) ?? throttle
  return throttle
}

/** `cursor` must have an open step. */
export function getTask(plan: Plan, cursor: Cursor, owner: string): Task {
  const undo = cursor.ending && cursor.undo
  const { pipeline, index } = undo ?? cursor.frames.at(-1)!
  const { steps, nodeGroup } = plan.get(pipeline)!
  return {
    phase: undo?.phase ?? (cursor.unchecked ? 'check' : 'invoke'),
    pipeline,
    definition: steps[index]!,
    nodeGroup,
    throttle: undo ? undo.throttle : getInnermostThrottle(plan, cursor.frames, owner),
  }
}
