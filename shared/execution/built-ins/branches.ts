import type { BranchesData } from '../../definition/built-ins.ts'
import { isRecord } from '../../definition/options.ts'
import type { Outcome } from '../../interpreter/outcome.ts'
import { formatValue } from '../../model/format-value.ts'
import { limits } from '../../model/limits.ts'
import type { StepData } from '../../model/views.ts'
import { readSummary } from '../../operations/read.ts'
import { type Children, waitForChildren } from './children.ts'
import { joinMembers } from './simple.ts'

/** Resolves to why the branches cannot start, if so. */
async function findInputProblem(children: Children, pipelines: readonly string[]): Promise<string | undefined> {
  const input = await children.loadInput()
  if (!isRecord(input)) return `The branches need an object as their input, not ${formatValue(input)}`
  return pipelines.map((pipeline) => children.findMutexProblem(pipeline, input)).find(Boolean)
}

/** Names the branch that failed by itself, and not one that was cancelled because of it. */
async function describeFailure(children: Children, names: readonly string[]): Promise<string> {
  const list = await children.list(names.length)
  const failed =
    list.find(({ status }) => status === 'failed' || status === 'aborted') ??
    list.find(({ status }) => status === 'cancelled')!
  const { completionNote } = (await readSummary(children.control.engine, failed.txId, {})).metadata
  const note = `The branch "${names[list.indexOf(failed)]}" ended ${failed.status}: ${completionNote}`
  return note.slice(0, limits.noteCharacters)
}

/** Cancels the unfinished branches, and then rolls back the successful ones. */
async function undoBranches(children: Children, names: readonly string[]): Promise<Outcome> {
  const isAfterIrreversibleStep = children.tx.cursor.irreversible === 'done'
  if (!isAfterIrreversibleStep && !children.isUndoing()) await children.cancelUnfinished(names.length)
  const { unfinished, irreversible } = await children.readCounts()
  if (unfinished > 0) return waitForChildren('finished')
  if (irreversible > 0 || isAfterIrreversibleStep) {
    const failure = await describeFailure(children, names)
    return { kind: 'stuck', note: `An irreversible step has run, so no finished branch was rolled back. ${failure}` }
  }
  return (await children.undoNext(names.length)) ?? { kind: 'failed', note: await describeFailure(children, names) }
}

export async function runBranches(children: Children, definition: StepData): Promise<Outcome> {
  const { branches } = definition as BranchesData
  const [names, pipelines] = [Object.keys(branches), Object.values(branches)]
  if ((await children.loadCount()) === undefined) {
    const problem = await findInputProblem(children, pipelines)
    if (problem) return { kind: 'failed', note: problem }
    await children.storeCount(names.length)
  }

  let counts = await children.readCounts()
  while (counts.started < names.length && counts.failed === 0) {
    const { started } = counts
    counts = await children.start(pipelines[started]!, [(await children.tx.loadField(children.tx.cursor.input))!])
    // The owner is at its byte limit, or the transaction is being cancelled.
    if (counts.started === started && counts.failed === 0) return waitForChildren(Math.max(counts.active - 1, 0))
  }
  if (counts.failed > 0) return undoBranches(children, names)
  if (counts.unfinished > 0) return waitForChildren('failed')
  const outputs = await children.readOutputs(await children.list(names.length), counts)
  const output = joinMembers(
    (await children.loadInput()) as object,
    names.map((name, index) => [name, outputs[index]!]),
  )
  return { kind: 'succeeded', output, isReversible: counts.irreversible === 0 }
}
