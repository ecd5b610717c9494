import type { App, Pipeline } from '../definition/app.ts'
import { getChildPipelines } from '../definition/built-ins.ts'
import type { Mutex } from '../model/mutex.ts'
import type { StepData } from '../model/views.ts'
import { parseJson, toJson } from '../model/json.ts'

export interface PlannedPipeline {
  nodeGroup: string
  steps: readonly StepData[]
  checksInput?: true
  throttle?: 'pipeline' | 'owner'
  mutex?: Mutex
  /** `change` or `complete`, and the node group that calls the hooks. */
  hooks?: string
}

/** A pipeline and every pipeline that it can reach, as they were when a transaction started. */
export type Plan = ReadonlyMap<string, PlannedPipeline>

export function planPipeline(pipeline: Pipeline): PlannedPipeline {
  const { nodeGroup, steps, input, throttle, mutex, onChange, onComplete } = pipeline
  return {
    nodeGroup,
    steps,
    ...(input && { checksInput: true }),
    ...(throttle && { throttle: throttle.byOwner ? 'owner' : 'pipeline' }),
    ...(mutex && { mutex }),
    ...((onChange ?? onComplete) && { hooks: `${onChange ? 'change' : 'complete'} ${nodeGroup}` }),
  }
}

/** The names of `root` and of the pipelines that it can reach. */
export function listReachablePipelines(root: string, getSteps: (name: string) => readonly StepData[]): Set<string> {
  const names = new Set([root])
  for (const name of names) for (const child of getSteps(name).flatMap(getChildPipelines)) names.add(child)
  return names
}

export function encodePlan(app: App, root: string): string {
  const names = listReachablePipelines(root, (name) => app.pipelines.get(name)!.steps)
  return toJson([...names].map((name) => [name, planPipeline(app.pipelines.get(name)!)]))
}

function freezeDeep(value: unknown): unknown {
  if (typeof value === 'object' && value !== null) Object.values(value).forEach(freezeDeep)
  return Object.freeze(value)
}

/** Every run shares the plan's step definitions, so none may change them. */
export function decodePlan(text: string): Plan {
  return new Map(freezeDeep(parseJson(text)) as [string, PlannedPipeline][])
}

/** The name of the throttle that applies to a pipeline for this owner, if any. */
export function getThrottleName(plan: Plan, pipeline: string, owner: string): string | undefined {
  const { throttle } = plan.get(pipeline)!
  return throttle && (throttle === 'owner' ? `${pipeline} ${owner}` : pipeline)
}
