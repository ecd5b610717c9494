import type { StepType } from '../definition/app.ts'
import { cloneCursor, type Cursor, type OpenStep, openStep, type StoredEntry, type Undoable } from './cursor.ts'
import { decodeEntry, encodeEntry } from './encoding.ts'
import type { Plan } from './plan.ts'

/** What the interpreter needs to know of a step's type. */
export type StepRules = Pick<StepType, 'irreversible' | 'attempts' | 'backoff' | 'onExhausted' | 'resource'> & {
  rollback?: unknown
  abandon?: unknown
}

export interface TransitionContext {
  plan: Plan
  owner: string
  cursor: Cursor
  /** Of the current step; undefined if its type is not registered here. */
  rules: StepRules | undefined
  stepTypes: ReadonlyMap<string, StepRules>
  /** The transaction's metadata fields, and any payload fields that have been read. */
  fields: ReadonlyMap<string, string>
  now: number
  node: string
  nodeGroup: string
  /** The runner may go straight on to the next step. */
  mayContinue: boolean
  /** The resource of which the transaction holds a permit that no run has used. */
  unusedPermit: string | undefined
  /** The run was the probe of an open circuit breaker. */
  wasProbe: boolean
}

/** The transition needs these fields. The caller reads them and computes it again. */
export class MissingFieldsError extends Error {
  override readonly name: string = 'MissingFieldsError'
  readonly fieldNames: readonly string[]

  constructor(fieldNames: readonly string[]) {
    super(`The field ${fieldNames[0]} has not been read`)
    this.fieldNames = fieldNames
  }
}

/** They describe the open step, and are deleted when it ends. */
const stepFields = [
  'attempts',
  'wokeBy',
  'retry_counter',
  'retry_sleepingSince',
  'retry_wakeNodeGroup',
  'retry_wakeF2i',
]
const entriesPerRead = 256

/** The changes of one transition: a copy of the cursor, and the fields to set and to delete. */
export class Draft {
  readonly cursor: Cursor
  readonly set = new Map<string, string>()
  readonly deleted: string[] = []
  /** How much the field `stepState` grows. */
  stateGrowth = 0
  readonly #context: TransitionContext
  /** The abandon of a step is opened in the transition that closes that step, and takes over its state. */
  #abandonedStateBytes: number | undefined

  constructor(context: TransitionContext) {
    this.#context = context
    this.cursor = cloneCursor(context.cursor)
    this.cursor.node = context.node
  }

  get step(): OpenStep {
    return this.cursor.step!
  }

  getNumber(field: string): number {
    return Number(this.#context.fields.get(field) ?? 0)
  }

  requireField(field: string): string {
    const value = this.#context.fields.get(field)
    if (value === undefined) throw new MissingFieldsError([field])
    return value
  }

  /** Entries are read newest first, so a missing one is requested together with those before it. */
  readEntry(entry: number): StoredEntry {
    const text = this.set.get(`flow:${entry}`) ?? this.#context.fields.get(`flow:${entry}`)
    if (text !== undefined) return decodeEntry(text)
    throw new MissingFieldsError(Array.from({ length: Math.min(entry, entriesPerRead) }, (_, i) => `flow:${entry - i}`))
  }

  deleteField(field: string): void {
    if (this.#context.fields.has(field)) this.deleted.push(field)
  }

  /** Replaces the open step's state, or without `text` deletes it. */
  setStepState(text: string | undefined): void {
    const { step } = this
    const byteCount = text === undefined ? undefined : Buffer.byteLength(text)
    if (text !== undefined) this.set.set('stepState', text)
    else if (step.stateBytes) this.deleted.push('stepState')
    this.stateGrowth += (byteCount ?? 0) - (step.stateBytes ?? 0)
    step.stateBytes = byteCount
  }

  deleteStepFields(): void {
    for (const field of stepFields) this.deleteField(field)
  }

  /** Returns the name of the field. */
  storeOutput(output: string | undefined): string | undefined {
    if (output === undefined) return undefined
    const field = `output:${this.step.entry}`
    this.set.set(field, output)
    return field
  }

  openNextStep(): void {
    this.cursor.step = openStep(this.cursor.entryCount++, this.#context.now, this.getNumber('onceCount'))
    this.cursor.step.stateBytes = this.#abandonedStateBytes
    this.deleteStepFields()
  }

  /** Writes the open step's flow entry. With `undoPhase`, the step goes on top of the undo stack. */
  closeStep(result: Partial<StoredEntry>, undoPhase?: Undoable['phase']): void {
    const { cursor } = this
    const { now, node } = this.#context
    const { entry, enteredAt, startedAt, onceFrom, failures, error } = this.step
    const { entry: parent, pipeline, index } = cursor.frames.at(-1)!
    const onceTo = this.getNumber('onceCount')
    const stored: StoredEntry = {
      parent: result.parent ?? parent,
      index: result.index ?? index,
      phase: result.phase,
      undoes: result.undoes,
      times: [enteredAt, startedAt ?? now, now],
      node,
      input: result.input ?? cursor.input,
      output: result.output,
      note: result.note,
      status: result.status,
      failures,
      error,
      sleeps: this.getNumber('retry_counter') || undefined,
      once: onceTo > onceFrom ? [onceFrom, onceTo] : undefined,
      previous: undoPhase && cursor.undo,
    }
    this.set.set(`flow:${entry}`, encodeEntry(stored))
    if (undoPhase) cursor.undo = { entry, phase: undoPhase, pipeline, index, parent }
    if (undoPhase === 'abandon') this.#abandonedStateBytes = this.step.stateBytes
    else this.setStepState(undefined)
    cursor.step = undefined
  }

  closeFrame(result: Partial<StoredEntry>): void {
    const { frames } = this.cursor
    const { entry, pipeline, input, enteredAt } = frames.pop()!
    const { entry: parent, index } = frames.at(-1)!
    const times: StoredEntry['times'] = [enteredAt, enteredAt, this.#context.now]
    this.set.set(`flow:${entry}`, encodeEntry({ parent, index, pipeline, times, input, ...result }))
  }
}
