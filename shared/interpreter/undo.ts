import { getInnermostThrottle, type StoredEntry, type Undoable } from './cursor.ts'
import type { Plan } from './plan.ts'

export interface UndoSearch {
  plan: Plan
  owner: string
  rootPipeline: string
  readEntry: (entry: number) => StoredEntry
  /** Whether the deployed step type has a rollback. */
  hasRollback(stepType: string): boolean
}

/** The pipelines that enclose the steps of the entry `parent`, outermost first. */
function listEnclosingPipelines({ rootPipeline, readEntry }: UndoSearch, parent: number): { pipeline: string }[] {
  const pipelines: { pipeline: string }[] = []
  for (let entry = parent; entry > 0; entry = readEntry(entry).parent) {
    pipelines.unshift({ pipeline: readEntry(entry).pipeline! })
  }
  return [{ pipeline: rootPipeline }, ...pipelines]
}

function addThrottle(search: UndoSearch, undoable: Undoable): Undoable {
  const pipelines = listEnclosingPipelines(search, undoable.parent)
  return { ...undoable, throttle: getInnermostThrottle(search.plan, pipelines, search.owner) }
}

/**
 * The newest step before `beforeEntry` that has something to undo. That is `top`, the top of the undo stack, unless a
 * deploy has added a rollback to a step that succeeded after it.
 */
export function findNextUndoable(
  search: UndoSearch,
  beforeEntry: number,
  top: Undoable | undefined,
): Undoable | undefined {
  for (let entry = beforeEntry - 1; entry > (top?.entry ?? 0); entry--) {
    const { parent, index, status, pipeline: childPipeline } = search.readEntry(entry)
    if (status || childPipeline) continue
    const pipeline = parent === 0 ? search.rootPipeline : search.readEntry(parent).pipeline!
    if (!search.hasRollback(search.plan.get(pipeline)!.steps[index]!.stepType)) continue
    return addThrottle(search, { entry, phase: 'rollback', pipeline, index, parent, stack: { top } })
  }
  return top && addThrottle(search, top)
}
