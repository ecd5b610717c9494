// The scripts that a runner calls under its lease. lua/includes/lease.lua fences each call.
import type { NextAction } from '../../interpreter/outcome.ts'
import { type Fields, separator, toFields } from '../../model/fields.ts'
import type { PauseKind } from '../../model/requests.ts'
import { type Argument, encodeFlag, packJournalFields, pushFields, pushList } from '../arguments.ts'
import type { EncodedRequest } from '../connection.ts'
import { LeaseLostError } from '../errors.ts'
import type { ScriptName } from '../script-source.ts'
import { createItemBatcher, type ItemBatcher, type ScriptReply, type SignalWait, type Store } from '../store.ts'
import type { ClaimStatus, Heartbeat } from './workers.ts'

export interface ClaimedTransaction {
  fields: Fields
  /** False if `fields` has only the group `claimed` of model/hash-fields.ts. */
  isComplete: boolean
  /** The length of its journal, if it is stored as one. lua/includes/journal.lua describes that. */
  journalLength: number | undefined
}

export interface Claim {
  status: ClaimStatus
  release: string | undefined
  transactions: ClaimedTransaction[]
}

export interface FieldChanges {
  txId: string
  /** The fields to set, from `packJournalFields`. */
  packed: string
  deleted: readonly string[]
}

export interface UncheckedChanges extends FieldChanges {
  /** The transaction is a journal, unless it has been modified, and stays one. `deleted` is then empty. */
  appends: boolean
}

export interface Growth {
  byteCount: number
  owner: string
  /** With `byteCount` added. */
  size: number
}

/** The events of the queue `name` before `index`, whose fields have `byteCount` bytes. */
export interface ConsumedEvents {
  name: string
  index: number
  byteCount: number
}

/** A run that used a resource's permit. lua/includes/resources.lua describes `result`. */
export interface ResourceRun {
  result: 'success' | 'failure' | ''
  pauseMs: number | undefined
}

export interface Commit extends FieldChanges {
  action: NextAction & {
    resource?: string | undefined
    resourceRun?: ResourceRun | undefined
    consumed?: ConsumedEvents[] | undefined
  }
  knowsOfCancel: boolean
  byteCount: number
  /** Each switch that the step read from its claim, with the sequence of that change. */
  readSwitches: Fields
}

/** Everything that follows from finishing some transactions. lua/includes/batches.lua describes `index`. */
export interface FinishBatch {
  id: string
  transactions: readonly UncheckedChanges[]
  rows: string
  index: string
  counts: ReadonlyMap<string, number>
  minuteCounts: ReadonlyMap<string, number>
  usage: ReadonlyMap<string, { unfinished: number; bytes: number }>
  replies: ReadonlyMap<string, string>
}

export interface ChildOffer {
  entry: number
  concurrency: number
  stopsOnFailure: boolean
  pipeline: { name: string; plan: string; nodeGroup: string; hooks: string | undefined; throttle: string | undefined }
  /** Fields that every child gets. */
  fields: Fields
  items: readonly { random: string; input: string; mutexKey: string | undefined }[]
}

export interface ChildCounts {
  started: number
  unfinished: number
  /** Unfinished and not stuck. */
  active: number
  failed: number
  irreversible: number
  collectedBytes: number
}

export interface UndoProgress {
  remaining: number
  unfinished: number
  active: number
  /** Children that must be restored from the archive first. */
  archivedIds: string[]
}

export type OwnSwitchStatus = 'ok' | 'unread' | 'tooManySwitches' | 'tooMuchState'

/** A runner's lease on one shard. Every method throws LeaseLostError unless its call is known to have been applied. */
export class Lease {
  readonly store: Store
  readonly shard: number
  readonly runner: string
  readonly #batchers = new Map<ScriptName, ItemBatcher>()
  #acknowledgedCount = 0
  #pauses = ''

  constructor(store: Store, shard: number, runner: string) {
    this.store = store
    this.shard = shard
    this.runner = runner
  }

  /** Whether operators had paused `target` at the latest call. lua/includes/pauses.lua describes it. */
  isPaused(kind: PauseKind, name: string | undefined): boolean {
    return this.#pauses !== '' && name !== undefined && this.#pauses.includes(`|${kind} ${name}|`)
  }

  async claim(
    { pool, sequence, mode, release = '' }: Heartbeat,
    { leaseMs, capacity }: { leaseMs: number; capacity: number },
    afterSignal?: SignalWait,
  ): Promise<Claim> {
    const args = [pool, sequence, mode, release, leaseMs, capacity]
    const [status, installed, ...packed] = (await this.#send('transactions/claim', args, afterSignal)).results
    const transactions = packed.flatMap((text) => {
      const parts = text.split(separator)
      const fields = toFields(parts, 1)
      const isLeased = fields.get('status') === 'running' && fields.get('lease') === this.runner
      const journalLength = parts[0] === 'journal' ? text.length : undefined
      return isLeased ? { fields, isComplete: parts[0] !== 'metadata', journalLength } : []
    })
    return { status: status as ClaimStatus, release: installed, transactions }
  }

  async renew(leaseMs: number): Promise<void> {
    const call = this.store.call('transactions/renew-lease', this.shard, [this.runner, leaseMs, ''])
    if (!Number((await call.catch(this.#throwLeaseLost))[0])) throw new LeaseLostError(this.runner)
  }

  /** `cause` says what blocks the runner's event loop. */
  encodeRenewal(leaseMs: number, cause: string): EncodedRequest {
    return this.store.encodeCall('transactions/renew-lease', this.shard, [this.runner, leaseMs, cause])
  }

  /** Resolves to false, with nothing written, if `isResult` and the transaction has been modified since its claim. */
  async write(
    { txId, appends, packed, deleted }: UncheckedChanges,
    growth: Growth | undefined,
    isResult: boolean,
  ): Promise<boolean> {
    const args: Argument[] = [txId, encodeFlag(isResult), encodeFlag(appends), packed]
    if (growth || deleted.length > 0) pushList(args, deleted)
    if (growth) pushList(args, [growth.byteCount, growth.owner, growth.size])
    return (await this.#callItem('transactions/write', args))[0] === 'ok'
  }

  /** Resolves to the txIds that have been modified since their claim. If there are any, nothing is written. */
  async finish(batch: FinishBatch): Promise<string[]> {
    const args = pushList(
      [batch.id, batch.rows, batch.index],
      batch.transactions.map(({ txId }) => txId),
    )
    pushFields(args, batch.counts)
    pushFields(args, batch.minuteCounts)
    pushList(
      args,
      [...batch.usage].flatMap(([owner, { unfinished, bytes }]) => [owner, unfinished, bytes]),
    )
    pushFields(args, batch.replies)
    const batchField = packJournalFields(new Map([['archiveBatch', batch.id]]))
    for (const { appends, packed, deleted } of batch.transactions) {
      args.push(packed + batchField, encodeFlag(appends))
      if (!appends) pushList(args, deleted)
    }
    return this.#call('transactions/finish', args)
  }

  async commit(commit: Commit): Promise<'ok' | 'aborted' | 'cancelled'> {
    const args = [commit.txId, JSON.stringify(commit.action), encodeFlag(commit.knowsOfCancel), commit.byteCount]
    args.push(commit.packed)
    pushFields(pushList(args, commit.deleted), commit.readSwitches)
    return (await this.#callItem('transactions/commit', args))[0] as 'ok'
  }

  async beginResourceRun(txId: string, resource: string): Promise<void> {
    await this.#callItem('permits/begin-run', [txId, resource])
  }

  async reportProgress(txId: string, value: string): Promise<void> {
    await this.#callItem('transactions/report-progress', [txId, value])
  }

  /** Marks the change at `changedAt`, or else the latest, as read. Resolves to the switch's value, if it has one. */
  async acknowledgeSwitch(txId: string, name: string, changedAt = ''): Promise<string | undefined> {
    return (await this.#callItem('switches/acknowledge', [txId, name, changedAt]))[1] || undefined
  }

  async setOwnSwitch(txId: string, name: string, value: { text: string; digest: string }): Promise<OwnSwitchStatus> {
    return (await this.#callItem('switches/set-own', [txId, name, value.text, value.digest]))[0] as OwnSwitchStatus
  }

  async startChildren(txId: string, offer: ChildOffer): Promise<ChildCounts> {
    const args = [
      txId,
      offer.entry,
      offer.concurrency,
      encodeFlag(offer.stopsOnFailure),
      JSON.stringify(offer.pipeline),
      packJournalFields(offer.fields),
    ]
    pushList(
      args,
      offer.items.flatMap(({ random, input, mutexKey = '' }) => [random, input, mutexKey]),
    )
    const counts = (await this.#call('children/start', args)).slice(1).map(Number)
    const [started = 0, unfinished = 0, active = 0, failed = 0, irreversible = 0, collectedBytes = 0] = counts
    return { started, unfinished, active, failed, irreversible, collectedBytes }
  }

  async undoChildren(txId: string, entry: number, itemCount: number, concurrency: number): Promise<UndoProgress> {
    const args = [txId, entry, itemCount, concurrency]
    const [, remaining, unfinished, active, ...archivedIds] = await this.#call('children/undo', args)
    return { remaining: Number(remaining), unfinished: Number(unfinished), active: Number(active), archivedIds }
  }

  readonly #getPrefix = (): Argument[] => [this.runner, this.#acknowledgedCount]

  async #send(name: ScriptName, args: Argument[], afterSignal?: SignalWait): Promise<ScriptReply> {
    const reply = await this.store
      .send(name, this.shard, args, { afterSignal, getPrefix: this.#getPrefix })
      .catch(this.#throwLeaseLost)
    const count = Number(reply.results.pop())
    if (count === 0) throw new LeaseLostError(this.runner)
    const pauses = reply.results.pop()!
    if (count > this.#acknowledgedCount) [this.#acknowledgedCount, this.#pauses] = [count, pauses]
    return reply
  }

  async #call(name: ScriptName, args: Argument[]): Promise<string[]> {
    return this.#assertLeased((await this.#send(name, args)).results)
  }

  #callItem(name: ScriptName, args: Argument[]): Promise<string[]> {
    return this.#batchers
      .getOrInsertComputed(name, () => createItemBatcher(name, this.shard, (batch) => this.#send(name, batch)))
      .add(args)
      .then(this.#assertLeased, this.#throwLeaseLost)
  }

  readonly #assertLeased = (result: string[]): string[] => {
    if (result[0] === 'stale') throw new LeaseLostError(this.runner)
    return result
  }

  readonly #throwLeaseLost = (cause: unknown): never => {
    throw cause instanceof LeaseLostError ? cause : new LeaseLostError(this.runner, { cause })
  }
}
