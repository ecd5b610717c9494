// The child transactions of a util/parallel or util/branches step. lua/includes/fan-out.lua keeps their counts.
import type { App } from '../../definition/app.ts'
import { getChildTransactionPipelines, type ParallelData } from '../../definition/built-ins.ts'
import type { Outcome, Sleep } from '../../interpreter/outcome.ts'
import { getThrottleName, listReachablePipelines, type Plan } from '../../interpreter/plan.ts'
import { LimitError, TxyardError } from '../../model/errors.ts'
import type { Fields } from '../../model/fields.ts'
import { generateId } from '../../model/ids.ts'
import { formatBytes, parseJson } from '../../model/json.ts'
import { limits } from '../../model/limits.ts'
import { getMutexKey, splitPermitKeys } from '../../model/mutex.ts'
import type { StepData } from '../../model/views.ts'
import { tryAction } from '../../operations/control.ts'
import { readOutputs } from '../../operations/read.ts'
import { restoreFromArchive } from '../../operations/restore.ts'
import type { ChildCounts, Lease } from '../../redis/scripts/lease.ts'
import type { LeasedTransaction } from '../leased-transaction.ts'
import { enqueueWrite, type RunControl } from '../run-control.ts'
import type { Runnable } from '../runnable.ts'
import { builtInRules } from './simple.ts'

export interface Child {
  txId: string
  /** Undefined while it is unfinished. */
  status: string | undefined
}

interface ChildOptions {
  concurrency: number
  stopsOnFailure: boolean
  collectsOutputs: boolean
}

export function waitForChildren(wakeChildren: Sleep['wakeChildren']): Outcome {
  return { kind: 'retry', sleep: { wakeChildren } }
}

function getOptions(definition: StepData): ChildOptions {
  if (definition.stepType === 'util/branches') {
    return { concurrency: limits.branches, stopsOnFailure: true, collectsOutputs: true }
  }
  const { concurrency, onFailure, collect } = definition as ParallelData
  return { concurrency, stopsOnFailure: onFailure === 'rollback', collectsOutputs: collect }
}

/** The children of one run of such a step, its rollback or its abandon. */
export class Children {
  readonly control: RunControl
  readonly tx: LeasedTransaction
  /** The flow entry of the step. */
  readonly entry: number
  readonly #definition: StepData
  readonly #options: ChildOptions

  constructor(control: RunControl, definition: StepData) {
    this.control = control
    this.tx = control.tx
    this.entry = control.undone?.entry ?? control.tx.cursor.step!.entry
    this.#definition = definition
    this.#options = getOptions(definition)
  }

  async loadInput(): Promise<unknown> {
    return parseJson((await this.tx.loadField(this.tx.cursor.input))!)
  }

  /** How many children the step has in all. It is undefined until `storeCount`. */
  async loadCount(): Promise<number | undefined> {
    const text = await this.tx.loadField(`itemCount:${this.entry}`)
    return text === undefined ? undefined : Number(text)
  }

  storeCount(count: number, otherFields: Fields = new Map()): Promise<void> {
    return this.#write(() => this.tx.storeFields(otherFields.set(`itemCount:${this.entry}`, String(count)), 0))
  }

  /** Why a child of `pipeline` with `input` could never get its mutex, if so. Check every child before any starts. */
  findMutexProblem(pipeline: string, input: unknown): string | undefined {
    try {
      const key = this.#getMutexKey(pipeline, () => input)
      const isHeld = key !== undefined && this.#listAncestorKeys().includes(key)
      return isHeld
        ? `A child of "${pipeline}" needs a mutex that its ancestor holds, so it could never run`
        : undefined
    } catch (error) {
      if (error instanceof TxyardError) return error.message
      throw error
    }
  }

  /** Starts as many children of `name` as the concurrency allows, one for each of `inputs`. */
  start(name: string, inputs: readonly string[]): Promise<ChildCounts> {
    const { plan, owner, txId, fields } = this.tx
    const { concurrency, stopsOnFailure, collectsOutputs } = this.#options
    const { nodeGroup, hooks } = plan.get(name)!
    const childFields: Fields = new Map([['parent', txId]])
    const ancestorKeys = this.#listAncestorKeys()
    if (collectsOutputs) childFields.set('collect', '1')
    if (fields.has('traceparent')) childFields.set('traceparent', fields.get('traceparent')!)
    if (ancestorKeys.length > 0) childFields.set('ancestorMutexes', ancestorKeys.join('|'))
    const offer = {
      entry: this.entry,
      concurrency,
      stopsOnFailure,
      pipeline: { name, plan: fields.get('plan')!, nodeGroup, hooks, throttle: getThrottleName(plan, name, owner) },
      fields: childFields,
      items: inputs.map((input) => ({
        random: generateId(),
        input,
        mutexKey: this.#getMutexKey(name, () => parseJson(input)),
      })),
    }
    return this.#modify((lease) => lease.startChildren(txId, offer))
  }

  readCounts(): Promise<ChildCounts> {
    return this.start(getChildTransactionPipelines(this.#definition)[0]!, [])
  }

  /** The children that have started, in order. */
  async list(count: number): Promise<Child[]> {
    const names = Array.from({ length: count }, (_, index) => `child:${this.entry}:${index}`)
    return [...(await this.tx.readFields(names)).values()].map((slot) => {
      const [txId, status] = slot.split(' ', 2)
      return { txId: txId!, status }
    })
  }

  /** The outputs as JSON text, since there may be 32 MiB of them. */
  async readOutputs(children: readonly Child[], { collectedBytes }: ChildCounts): Promise<string[]> {
    if (collectedBytes > limits.stateBytes) {
      throw new LimitError(`its results are ${collectedBytes} bytes; the limit is ${formatBytes(limits.stateBytes)}`)
    }
    await this.control.waitForMemory(collectedBytes)
    const txIds = children.map(({ txId }) => txId)
    return (await readOutputs(this.control.engine, txIds)).map((output) => output || 'null')
  }

  async cancelUnfinished(count: number): Promise<void> {
    const unfinished = (await this.list(count)).filter(({ status }) => !status)
    await Promise.all(unfinished.map(({ txId }) => tryAction(this.control.engine, txId, {}, { action: 'cancel' })))
  }

  /** The step's rollback or abandon. */
  async undo(cancelsUnfinished: boolean): Promise<Outcome> {
    const count = (await this.loadCount()) ?? 0
    if (cancelsUnfinished) await this.cancelUnfinished(count)
    const { unfinished, irreversible } = await this.readCounts()
    if (unfinished > 0 && !this.isUndoing()) return waitForChildren('finished')
    // A cancel is accepted if a deploy made a child's step irreversible while its parent slept.
    if (irreversible > 0) {
      return { kind: 'stuck', note: 'An item has passed an irreversible step, so no finished one was undone' }
    }
    return (await this.undoNext(count)) ?? { kind: 'succeeded' }
  }

  /** Whether the unfinished children are those that this step has reopened. */
  isUndoing(): boolean {
    const { entry, undone } = JSON.parse(this.tx.fields.get('fanOut') ?? '{}') as { entry?: string; undone?: number }
    return entry === String(this.entry) && undone! > 0
  }

  /** Reopens the next successful children. Resolves to undefined when all have been undone. */
  async undoNext(count: number): Promise<Outcome | undefined> {
    const { concurrency } = this.#options
    for (;;) {
      const { remaining, unfinished, active, archivedIds } = await this.#modify((lease) =>
        lease.undoChildren(this.tx.txId, this.entry, count, concurrency),
      )
      const wereFound = await Promise.all(archivedIds.map((txId) => restoreFromArchive(this.control.engine, txId)))
      if (wereFound.includes(false)) {
        const note = `The child ${archivedIds[wereFound.indexOf(false)]} has been deleted, and cannot be rolled back`
        return { kind: 'stuck', note }
      }
      if (remaining === 0) return unfinished > 0 ? waitForChildren('finished') : undefined
      if (active >= concurrency) return waitForChildren(0)
    }
  }

  #listAncestorKeys(): string[] {
    return ['ancestorMutexes', 'mutexes'].flatMap((name) => splitPermitKeys(this.tx.fields.get(name)))
  }

  #getMutexKey(pipeline: string, getInput: () => unknown): string | undefined {
    const { mutex } = this.tx.plan.get(pipeline)!
    return mutex && getMutexKey(pipeline, mutex, this.tx.owner, getInput())
  }

  /** A run that has timed out must not write after its commit. */
  #write<Result>(write: () => Promise<Result>): Promise<Result> {
    if (this.control.endedBy) throw this.control.endedBy
    return enqueueWrite(this.control, write)
  }

  #modify<Result>(call: (lease: Lease) => Promise<Result>): Promise<Result> {
    return this.#write(() => this.tx.modify(call))
  }
}

/** The step is as irreversible as the steps that its children may run. */
export function createFanOutRunnable(
  app: App,
  plan: Plan,
  definition: StepData,
  phase: string,
  invoke: (children: Children, definition: StepData) => Promise<Outcome>,
): Runnable {
  const getSteps = (name: string): readonly StepData[] => plan.get(name)!.steps
  const irreversible = getChildTransactionPipelines(definition)
    .flatMap((name) => [...listReachablePipelines(name, getSteps)])
    .flatMap(getSteps)
    .some(({ stepType }) => app.stepTypes.get(stepType)?.irreversible)
  return {
    rules: { ...builtInRules, irreversible, rollback: true, abandon: true },
    readsOwnInput: true,
    run(step, control) {
      const children = new Children(control, definition)
      if (phase === 'invoke') return invoke(children, definition)
      return children.undo(phase === 'abandon' && step.retryCounter === 0)
    },
  }
}
