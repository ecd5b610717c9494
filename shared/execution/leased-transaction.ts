import type { Cursor } from '../interpreter/cursor.ts'
import { readCursor } from '../interpreter/encoding.ts'
import type { Plan } from '../interpreter/plan.ts'
import type { Transition } from '../interpreter/transition.ts'
import { constants } from '../model/constants.ts'
import { type Fields, getNumber } from '../model/fields.ts'
import { limits } from '../model/limits.ts'
import type { FinalStatus } from '../model/views.ts'
import { packJournalFields } from '../redis/arguments.ts'
import { LeaseLostError } from '../redis/errors.ts'
import type {
  ClaimedTransaction,
  ConsumedEvents,
  Growth,
  Lease,
  ResourceRun,
  UncheckedChanges,
} from '../redis/scripts/lease.ts'
import { readFields } from '../redis/scripts/transactions.ts'
import type { MemoryBudget } from './memory-budget.ts'
import { canFinishWithoutRead, type Finisher, listReplyQueues } from './finisher.ts'

/** What the transactions of one claim share. */
export interface ClaimContext {
  readonly lease: Lease
  readonly finisher: Finisher
  readonly memory: MemoryBudget
  /** True until the event loop's next iteration: nothing that a step does can have changed a hash from outside yet. */
  isFresh: boolean
}

/** Changes that are stored with the next commit. */
export interface PendingChanges {
  set: Fields
  deleted: string[]
  /** Each switch that was read from the claim, with the sequence of that change. */
  readSwitches: Fields
}

/** `cancelled`: nothing was stored, because a cancel came first. `released`: the transaction has left this runner. */
export type CommitResult = 'continued' | 'released' | 'cancelled'

/** While steps follow each other, the stored size may lag by this much, which saves most of them three commands. */
const maxUnreportedBytes = 2048
/** In characters. Each read of a journal parses all of it. */
const maxJournalLength = 16 * 1024
const noSwitches: Fields = new Map()

/**
 * A transaction under this runner's lease. While nothing else has changed its hash, the runner knows what is there and
 * writes without reading. After that, each commit goes through the script that reads and checks.
 */
export class LeasedTransaction {
  readonly txId: string
  readonly owner: string
  readonly plan: Plan
  /** Its metadata, and whatever else has been read or written. */
  readonly fields: Fields
  cursor: Cursor
  /** The bytes of state, as far as this runner knows. */
  size: number
  pending: PendingChanges | undefined
  /** What the latest run has received of each event queue. */
  receivedEvents: Map<string, ConsumedEvents> | undefined
  /** The resource of which it holds a permit. */
  heldResource: string | undefined
  /** Set once a run has used that permit. */
  resourceRun: ResourceRun | undefined
  readonly #context: ClaimContext
  #hasAllFields: boolean
  #isModified: boolean
  #journalLength: number | undefined
  #hasWritten = false
  #isReleased = false
  #unreportedBytes = 0

  constructor(context: ClaimContext, plan: Plan, { fields, isComplete, journalLength }: ClaimedTransaction) {
    this.txId = fields.get('txId')!
    this.owner = fields.get('owner')!
    this.plan = plan
    this.fields = fields
    this.cursor = readCursor(plan, fields)
    this.size = Number(fields.get('size'))
    this.heldResource = fields.get('permits')?.match(/\|resource=([^|]+)/)?.[1]
    this.#context = context
    this.#hasAllFields = isComplete
    this.#journalLength = journalLength
    // The claim has enqueued its `onChange` hook.
    this.#isModified = fields.get('hooks')?.startsWith('change') ?? false
  }

  get runner(): string {
    return this.#context.lease.runner
  }

  get lease(): Lease {
    return this.#context.lease
  }

  get memory(): MemoryBudget {
    return this.#context.memory
  }

  /** Its payloads count against the runner's memory, and are read as each run needs them. */
  get isLarge(): boolean {
    return this.size >= constants.inlineReplyBytes
  }

  /** Waits for memory for the payloads of the next run: its input, state and `once` values, or those of the step it undoes. */
  async reservePayloads(): Promise<void> {
    const valueCount = this.cursor.ending ? Infinity : 2 + this.getNumber('onceCount') - this.cursor.step!.onceFrom
    const byteCount = Math.min(this.size, valueCount * limits.valueBytes)
    if (!this.memory.admits(this, byteCount)) this.#dropPayloads(undefined)
    await this.memory.acquire(this, byteCount)
  }

  /** Counts a value against the runner's memory until the next commit, unless the transaction stays small. */
  holdPayload(text: string): void {
    if (this.size + text.length >= constants.inlineReplyBytes) this.memory.add(this, text.length)
  }

  /** Removes a stored field from memory. `loadFields` reads it again. */
  dropField(name: string): void {
    this.#hasAllFields = false
    this.fields.delete(name)
  }

  /** Whether `fields` is as good as a read from Redis made now. */
  get isCurrent(): boolean {
    return this.#hasAllFields && this.#context.isFresh && !this.#hasWritten
  }

  getPendingChanges(): PendingChanges {
    return (this.pending ??= { set: new Map(), deleted: [], readSwitches: new Map() })
  }

  getNumber(field: string): number {
    return getNumber(this.fields, field) ?? 0
  }

  /** The named fields as Redis has them now. */
  async readFields(names: readonly string[]): Promise<Fields> {
    const page = await readFields(this.#context.lease.store, this.txId, names).catch((cause: unknown) => {
      throw new LeaseLostError(this.runner, { cause })
    })
    if (!page) throw new LeaseLostError(this.runner)
    return page.fields
  }

  /** Reads into `fields` those that it lacks. Only this transaction's runs may write them. */
  async loadFields(names: readonly string[]): Promise<void> {
    const missing = this.#hasAllFields ? [] : names.filter((name) => !this.fields.has(name))
    if (missing.length > 0) (await this.readFields(missing)).forEach((value, name) => this.fields.set(name, value))
  }

  async loadField(name: string): Promise<string | undefined> {
    await this.loadFields([name])
    return this.fields.get(name)
  }

  /** Calls a script that reads the hash and changes it in ways that `fields` does not show. */
  modify<Result>(call: (lease: Lease) => Promise<Result>): Promise<Result> {
    this.#isModified = true
    return call(this.#beginWrite())
  }

  /** Stores fields from within a run. */
  async storeFields(set: Fields, byteCount: number): Promise<void> {
    const growth = this.#getGrowth(byteCount, this.size - this.#unreportedBytes + byteCount)
    await this.#beginWrite().write(this.#packChanges(set, []), growth, false)
    set.forEach((value, name) => this.fields.set(name, value))
    this.size += byteCount
  }

  /** How many bytes a transition adds to the state. Fields that are overwritten in place do not count. */
  measureGrowth({ set, stateGrowth }: Transition): number {
    let byteCount = stateGrowth
    for (const [name, value] of set) {
      if (name.includes(':') || name === 'txOutput') byteCount += Buffer.byteLength(value)
    }
    return byteCount
  }

  async commit(transition: Transition, byteCount: number): Promise<CommitResult> {
    const { action, set, deleted, resource, consumesEvents } = transition
    const consumed = consumesEvents && this.receivedEvents ? [...this.receivedEvents.values()] : undefined
    const { pending, txId } = this
    const lease = this.#beginWrite()
    pending?.set.forEach((value, name) => set.set(name, value))
    if (pending) deleted.push(...pending.deleted)
    const addedBytes = this.#unreportedBytes + byteCount
    const reportedBytes = action.type === 'continue' && addedBytes < maxUnreportedBytes ? 0 : addedBytes
    const readSwitches = pending?.readSwitches ?? noSwitches

    let isStored = false
    if (!this.#isModified && readSwitches.size === 0 && !consumed && this.heldResource === undefined) {
      if (action.type === 'continue')
        isStored = await this.#writeResult(transition, this.#getGrowth(reportedBytes, this.size + byteCount))
      if (action.type === 'finish') isStored = await this.#finish(transition, action.status, byteCount)
    }
    let status = 'ok'
    if (!isStored) {
      this.#isModified = true
      const knowsOfCancel = this.fields.has('cancelRequested')
      const packed = packJournalFields(set)
      status = await lease.commit({
        txId,
        action: { ...action, resource, resourceRun: this.resourceRun, consumed },
        packed,
        deleted,
        knowsOfCancel,
        byteCount: reportedBytes,
        readSwitches,
      })
    }
    if (status === 'cancelled') {
      this.fields.set('cancelRequested', '1').delete('attempts')
      return 'cancelled'
    }
    this.memory.release(this)
    this.#isReleased = status === 'aborted' || action.type !== 'continue'
    if (this.#isReleased) return 'released'
    this.#unreportedBytes = addedBytes - reportedBytes
    this.size += byteCount
    for (const events of consumed ?? []) this.size -= events.byteCount
    if (this.resourceRun || resource !== this.heldResource) this.heldResource = undefined
    this.resourceRun = this.receivedEvents = undefined
    this.#applyTransition(transition)
    return 'continued'
  }

  /** Redis fences the runner and not each transaction, so the runner must not write to one that has left it. */
  #beginWrite(): Lease {
    if (this.#isReleased) throw new LeaseLostError(this.runner)
    this.#hasWritten = true
    return this.#context.lease
  }

  #packChanges(set: Fields, deleted: readonly string[]): UncheckedChanges {
    const packed = packJournalFields(set)
    const length = (this.#journalLength ?? Infinity) + packed.length
    this.#journalLength = length <= maxJournalLength && deleted.length === 0 ? length : undefined
    return { txId: this.txId, appends: this.#journalLength !== undefined, packed, deleted }
  }

  #getGrowth(byteCount: number, size: number): Growth | undefined {
    return byteCount !== 0 ? { byteCount, owner: this.owner, size } : undefined
  }

  #createRevision(set: Fields): Fields {
    return new Map(set)
      .set('sequenceOfUpdate', String(this.getNumber('sequenceOfUpdate') + 1))
      .set('lastUpdated', String(this.#context.lease.store.clock.now()))
  }

  async #writeResult({ set, deleted }: Transition, growth: Growth | undefined): Promise<boolean> {
    const revision = this.#createRevision(set)
    this.fields.set('sequenceOfUpdate', revision.get('sequenceOfUpdate')!)
    return this.#context.lease.write(this.#packChanges(revision, deleted), growth, true)
  }

  async #finish({ set, deleted }: Transition, status: FinalStatus, byteCount: number): Promise<boolean> {
    const size = this.size + byteCount
    if (!this.#hasAllFields || size >= constants.inlineReplyBytes || !canFinishWithoutRead(this.fields)) return false
    const { lease, finisher } = this.#context
    const revision = this.#createRevision(set)
    const now = revision.get('lastUpdated')!
    const replyQueues = listReplyQueues(this.fields.get('watchers'), lease.store.clock.toReal(Date.now()))
    revision.set('status', status).set('completionTime', now).set('size', String(size))
    if (replyQueues.length > 0) revision.set('notifiedTime', now)
    const record = new Map(this.fields)
    revision.forEach((value, name) => record.set(name, value))
    for (const name of [...deleted, 'watchers', 'lease']) record.delete(name)
    const addedBytes = this.#unreportedBytes + byteCount
    return finisher.finish({ ...this.#packChanges(revision, deleted), record, addedBytes, replyQueues })
  }

  /** A large transaction keeps only what its next step needs, so that a long pipeline holds no more than a short one. */
  #applyTransition({ cursor, set, deleted }: Transition): void {
    const { fields } = this
    set.forEach((value, name) => fields.set(name, value))
    for (const name of deleted) fields.delete(name)
    this.pending = undefined
    this.cursor = cursor
    if (this.isLarge) this.#dropPayloads(cursor.input)
  }

  #dropPayloads(keptName: string | undefined): void {
    for (const name of this.fields.keys()) {
      if (name !== keptName && /^(?:flow:|output:|once:|items:|stepState$|transactionInput$)/.test(name))
        this.dropField(name)
    }
  }
}
