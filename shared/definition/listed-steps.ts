import type { StepData } from '../model/views.ts'
import type { Duration } from '../model/duration.ts'
import type { SwitchDefinition } from './define-message.ts'
import type { PipelineDefinition } from './define-pipeline.ts'
import type { StepDefinition } from './define-step.ts'

/** The pipeline itself, which carries its types and needs no entry in `childPipelines`, or its name. */
export type ChildPipeline = PipelineDefinition | string

interface Described {
  description?: string | undefined
}

/** Sleeps for a random time from `min` to `max`, and passes its input on. */
export interface DelayStep extends Described {
  stepType: 'util/delay'
  min?: Duration | undefined
  max?: Duration | undefined
  /** Moves the transaction to Postgres at once. */
  forceDeepSleep?: boolean | undefined
}

/** Passes its input on when the switch gets the value `equals`. Fails on any other value, and at the timeout. */
export interface WaitStep extends Described {
  stepType: 'util/wait'
  switch: string | SwitchDefinition
  equals?: unknown
  timeout?: Duration | undefined
}

/** Runs a pipeline inside the same transaction: a fixed one, or the one that a field of the input selects. */
export type ChildPipelineStep = Described & { stepType: 'util/child-pipeline' } & (
    | { pipeline: ChildPipeline }
    | { field: string; map: Readonly<Record<string, ChildPipeline>>; defaultPipeline?: ChildPipeline | undefined }
  )

/** Runs one child transaction for each item of the input's field `over`, and replaces that field with `results`. */
export interface ParallelStep extends Described {
  stepType: 'util/parallel'
  pipeline: ChildPipeline
  over: string
  onFailure: 'continue' | 'rollback'
  /** Unfinished children at once: 100 by default. */
  concurrency?: number | undefined
  /** Adds each child's `data` to its result. */
  collect?: boolean | undefined
}

/**
 * Runs each pipeline as a child transaction on the same input, concurrently, and adds each output to the input under its
 * branch's name. If one fails, the others are cancelled or rolled back.
 */
export interface BranchesStep extends Described {
  stepType: 'util/branches'
  branches: Readonly<Record<string, ChildPipeline>>
}

/** Runs a pipeline inside the same transaction, and again on its own output while that output's field `while` is true. */
export interface LoopStep extends Described {
  stepType: 'util/loop'
  pipeline: ChildPipeline
  while: string
  /** Past this, the transaction is stuck: 1,000 by default. */
  maxIterations?: number | undefined
}

export type BuiltInStep = DelayStep | WaitStep | ChildPipelineStep | ParallelStep | BranchesStep | LoopStep

/** What a pipeline's `steps` may contain. */
export type ListedStep = StepDefinition | BuiltInStep | StepData
