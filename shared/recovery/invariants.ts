import { computeExternalDigest, getDigestShard, getTxIdBound } from '../model/ids.ts'
import { isFinal, statuses } from '../model/views.ts'
import type { Engine } from '../operations/engine.ts'
import type { ScannedRow } from '../postgres/archive.ts'
import { type InspectedPage, type InspectedTransaction, inspectPage, readTotals } from '../redis/scripts/recovery.ts'
import { findByDigest, readFields } from '../redis/scripts/transactions.ts'

export interface InspectOptions {
  /** When to stop, by `Date.now()`. Without it, everything is checked. */
  deadline?: number
  /** Nothing changes during the check, so the counters can be compared with the transactions. */
  isQuiet?: boolean
  /** Check Redis alone. */
  withoutArchive?: boolean
}

export interface Inspection {
  /** The first hundred. */
  faults: string[]
  faultCount: number
  inRedis: number
  inArchive: number
  /** Transactions whose queue was too long to search or is on another shard. */
  unchecked: number
  /** False if it stopped at the deadline. */
  isComplete: boolean
}

const maxListedFaults = 100
const rowsPerPage = 500
const recentMs = 3_600_000

class Inspector {
  readonly result: Inspection = { faults: [], faultCount: 0, inRedis: 0, inArchive: 0, unchecked: 0, isComplete: true }
  readonly #engine: Engine
  readonly #options: InspectOptions

  constructor(engine: Engine, options: InspectOptions) {
    this.#engine = engine
    this.#options = options
  }

  async inspectShard(shard: number): Promise<void> {
    const transactions = new Map<string, InspectedTransaction>()
    for await (const page of this.#inspectPages(shard)) {
      this.result.inRedis += page.transactions.length
      if (this.#options.isQuiet) for (const each of page.transactions) transactions.set(each.txId, each)
      if (!this.#options.withoutArchive) await this.#compareWithArchive(page.transactions)
      for (const name of page.indexNames) for await (const _ of this.#inspectPages(shard, name));
    }
    if (this.#options.isQuiet) await this.#compareWithCounters(shard, [...transactions.values()])
  }

  /** The deadline may come first, and lost writes are most likely recent, so the last hour's rows are checked first. */
  async inspectArchive(): Promise<void> {
    const recentId = getTxIdBound(this.#engine.store.clock.now() - recentMs)
    await this.#inspectRows(recentId, getTxIdBound(Infinity))
    await this.#inspectRows('', recentId)
  }

  async #inspectRows(afterId: string, beforeId: string): Promise<void> {
    const archive = await this.#engine.archive()
    while (this.#hasTime()) {
      const rows = (await archive.scan(afterId, rowsPerPage)).filter(({ txId }) => txId < beforeId)
      this.result.inArchive += rows.length
      await Promise.all(rows.map((row) => this.#inspectRow(row)))
      if (rows.length < rowsPerPage) return
      afterId = rows.at(-1)!.txId
    }
  }

  #addFault(fault: string): void {
    if (++this.result.faultCount <= maxListedFaults) this.result.faults.push(fault)
  }

  #hasTime(): boolean {
    if (Date.now() > (this.#options.deadline ?? Infinity)) this.result.isComplete = false
    return this.result.isComplete
  }

  async *#inspectPages(shard: number, indexName?: string): AsyncGenerator<InspectedPage> {
    for (let cursor = '0'; this.#hasTime();) {
      const page = await inspectPage(this.#engine.store, shard, cursor, indexName)
      for (const fault of page.faults) this.#addFault(fault)
      this.result.unchecked += page.uncheckedCount
      yield page
      if (page.cursor === '0') return
      cursor = page.cursor
    }
  }

  /** Both stores change while they are read, so Redis is read again before the archive counts as ahead of it. */
  async #compareWithArchive(transactions: InspectedTransaction[]): Promise<void> {
    const archivedSequences = await (await this.#engine.archive()).readSequences(transactions.map(({ txId }) => txId))
    for (const { txId, sequence, evictedSequence } of transactions) {
      const archivedSequence = archivedSequences.get(txId) ?? 0
      if (archivedSequence < evictedSequence) {
        this.#addFault(`${txId} was offloaded at sequence ${evictedSequence}, which the archive lacks`)
      }
      if (archivedSequence <= sequence) continue
      const latest = (await readFields(this.#engine.store, txId, ['status']))?.sequence
      if (latest && Number(latest) < archivedSequence)
        this.#addFault(`${txId} is newer in the archive: Redis has lost writes`)
    }
  }

  async #inspectRow({ txId, sequence, owner, externalId, hasWorkLeft }: ScannedRow): Promise<void> {
    const { store } = this.#engine
    if (hasWorkLeft && !(await readFields(store, txId, ['status']))) {
      const isUnchanged = (await (await this.#engine.archive()).readSequences([txId])).get(txId) === sequence
      if (isUnchanged) this.#addFault(`${txId} has work left, but is not in Redis`)
    }
    if (externalId === null) return
    const digest = computeExternalDigest(owner, externalId)
    const { status } = await findByDigest(store, getDigestShard(digest, store.shards), 'externalIds', digest)
    if (status === 'none') this.#addFault(`${txId} has an externalId that Redis would accept again`)
  }

  async #compareWithCounters(shard: number, transactions: InspectedTransaction[]): Promise<void> {
    const { counts, usage } = await readTotals(this.#engine.store, shard)
    const actual = new Map<string, number>()
    const add = (name: string, amount: number): unknown => actual.set(name, (actual.get(name) ?? 0) + amount)
    for (const { status, owner, webhookStatus, residentBytes } of transactions) {
      add(status, 1)
      add(`webhooks ${webhookStatus}`, 1)
      add(`unfinished ${owner}`, isFinal(status) ? 0 : 1)
      add(`bytes ${owner}`, residentBytes)
    }
    const owners = transactions.flatMap(({ owner }) => [`unfinished ${owner}`, `bytes ${owner}`])
    // A batch still counts the bytes of a member that has left it, so those may be too high until it is evicted.
    const hasBatches = Number(counts.get('batches')) > 0
    for (const name of new Set([
      ...statuses.filter((status) => !isFinal(status)),
      'webhooks pending',
      ...usage.keys(),
      ...owners,
    ])) {
      const [counted, expected] = [Number(counts.get(name) ?? usage.get(name) ?? 0), actual.get(name) ?? 0]
      if (counted === expected || (hasBatches && name.startsWith('bytes ') && counted > expected)) continue
      this.#addFault(`Shard ${shard} counts ${counted} ${name}, but has ${expected}`)
    }
  }
}

/** Checks that every transaction is in the indexes of its status, and that the two stores agree. It writes nothing. */
export async function inspectStores(engine: Engine, options: InspectOptions = {}): Promise<Inspection> {
  const inspector = new Inspector(engine, options)
  const shards = engine.store.listShards().map((shard) => inspector.inspectShard(shard))
  await Promise.all(options.withoutArchive ? shards : [...shards, inspector.inspectArchive()])
  return inspector.result
}
