import type { ParallelData } from '../../definition/built-ins.ts'
import type { Outcome } from '../../interpreter/outcome.ts'
import { LimitError } from '../../model/errors.ts'
import type { Fields } from '../../model/fields.ts'
import { toJson } from '../../model/json.ts'
import { limits } from '../../model/limits.ts'
import type { StepData } from '../../model/views.ts'
import type { ChildCounts } from '../../redis/scripts/lease.ts'
import { type Children, waitForChildren } from './children.ts'
import { getOwnField, joinMembers } from './simple.ts'

/** Items are stored in pages, so that a parent which wakes for one more child reads one page and not its input. */
const pageSize = 64

function getPageField({ entry }: Children, index: number): string {
  return `items:${entry}:${Math.floor(index / pageSize)}`
}

/** Resolves to their count, or to the outcome of a step that cannot start them. */
async function storeItems(children: Children, { over, pipeline }: ParallelData): Promise<number | Outcome> {
  const items = getOwnField(await children.loadInput(), over)
  if (!Array.isArray(items)) return { kind: 'failed', note: `The input has no list in "${over}"` }
  if (items.length > limits.parallelItems) {
    throw new LimitError(`it has ${items.length} items; the limit is ${limits.parallelItems}`)
  }
  for (const [index, item] of items.entries()) {
    const problem = children.findMutexProblem(pipeline, item)
    if (problem) return { kind: 'failed', note: `${over}[${index}]: ${problem}` }
  }
  const fields: Fields = new Map()
  for (let index = 0; index < items.length; index += pageSize) {
    const page = items.slice(index, index + pageSize).map((item) => toJson(item))
    fields.set(getPageField(children, index), page.join('\n'))
  }
  await children.storeCount(items.length, fields)
  return items.length
}

async function loadItems(children: Children, index: number, count: number): Promise<string[]> {
  const first = index % pageSize
  return (await children.tx.loadField(getPageField(children, index)))!.split('\n').slice(first, first + count)
}

function deleteItems(children: Children, itemCount: number): void {
  const { deleted } = children.tx.getPendingChanges()
  for (let index = 0; index < itemCount; index += pageSize) deleted.push(getPageField(children, index))
}

async function buildOutput(
  children: Children,
  { over, collect }: ParallelData,
  itemCount: number,
  counts: ChildCounts,
): Promise<string> {
  const list = await children.list(itemCount)
  const outputs = collect ? await children.readOutputs(list, counts) : undefined
  const results = list.map(
    ({ txId, status }, index) => `{"txId":"${txId}","status":"${status}"${outputs ? `,"data":${outputs[index]}` : ''}}`,
  )
  return joinMembers((await children.loadInput()) as object, [['results', `[${results.join(',')}]`]], over)
}

export async function runParallel(children: Children, definition: StepData): Promise<Outcome> {
  const options = definition as ParallelData
  const { pipeline, over, onFailure, concurrency } = options
  const itemCount = (await children.loadCount()) ?? (await storeItems(children, options))
  if (typeof itemCount !== 'number') return itemCount

  let counts = await children.readCounts()
  const isStopping = (): boolean => onFailure === 'rollback' && counts.failed > 0
  const hasMoreItems = (): boolean => counts.started < itemCount && !isStopping()
  while (hasMoreItems() && counts.active < concurrency) {
    const { started } = counts
    counts = await children.start(pipeline, await loadItems(children, started, concurrency - counts.active))
    if (counts.started === started) break
  }
  // Fewer than `concurrency` are active if the owner is at its byte limit.
  if (hasMoreItems()) return waitForChildren(Math.max(Math.min(counts.active, concurrency) - 1, 0))
  if (counts.unfinished > 0) return waitForChildren('finished')
  if (!isStopping()) {
    const output = await buildOutput(children, options, itemCount, counts)
    deleteItems(children, itemCount)
    return { kind: 'succeeded', output, isReversible: counts.irreversible === 0 }
  }

  if (counts.irreversible > 0 || children.tx.cursor.irreversible === 'done') {
    return { kind: 'stuck', note: 'An item failed after an irreversible step, so nothing was rolled back' }
  }
  const undoing = await children.undoNext(itemCount)
  if (undoing) return undoing
  deleteItems(children, itemCount)
  return { kind: 'failed', note: `An item of "${over}" failed, and the others were rolled back` }
}
