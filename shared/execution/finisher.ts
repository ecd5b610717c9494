import { encodeArchiveRow, rowSeparator } from '../model/archive-row.ts'
import { constants } from '../model/constants.ts'
import { type Fields, separator } from '../model/fields.ts'
import { generateId } from '../model/ids.ts'
import { getSummaryValues } from '../model/summary.ts'
import { Batcher, type BatchReply } from '../redis/batcher.ts'
import { replySeparator } from '../redis/reply-queue.ts'
import type { FinishBatch, Lease, UncheckedChanges } from '../redis/scripts/lease.ts'

export interface FinishedTransaction extends UncheckedChanges {
  /** Every field of the hash once the changes are applied. */
  record: Fields
  /** How much `size` grows in Redis. */
  addedBytes: number
  /** The reply queues of the long polls that wait for it. */
  replyQueues: readonly string[]
}

/** Finishing a transaction with one of these fields has consequences that only lua/includes/ending.lua implements. */
const disqualifyingFields = ['webhook', 'hooks', 'parent', 'throttle', 'mutexes', 'fanOut', 'switchesUnread']

/** Whether a transaction with these fields, all of them known and unmodified, can be finished without a read. */
export function canFinishWithoutRead(fields: Fields): boolean {
  if (disqualifyingFields.some((name) => fields.has(name))) return false
  for (const name of fields.keys()) if (name.startsWith('reference:')) return false
  return true
}

/** The reply queues in a `watchers` field that have not expired at `realTime`. lua/includes/watchers.lua writes it. */
export function listReplyQueues(watchers: string | undefined, realTime: number): string[] {
  return (watchers?.split(' ') ?? []).flatMap((watcher) => {
    const [replyQueue, , expiresAt] = watcher.split(',')
    return Number(expiresAt) > realTime ? replyQueue! : []
  })
}

function increment(counts: Map<string, number>, name: string, amount: number): void {
  counts.set(name, (counts.get(name) ?? 0) + amount)
}

function buildBatch(transactions: FinishedTransaction[], now: number): FinishBatch {
  const counts = new Map([
    ['running', -transactions.length],
    ['batches', 1],
    ['unsavedInBatches', transactions.length],
  ])
  const minuteCounts = new Map<string, number>()
  const usage = new Map<string, { unfinished: number; bytes: number; residentBytes: number }>()
  const replies = new Map<string, string>()
  for (const { record, addedBytes, replyQueues } of transactions) {
    const [pipeline, status] = [record.get('transactionType')!, record.get('status')!]
    const elapsedMs = Math.max(Number(record.get('completionTime')) - Number(record.get('startTime')), 0)
    increment(counts, status, 1)
    increment(minuteCounts, `${pipeline} ${status}`, 1)
    increment(minuteCounts, `${pipeline} elapsed`, elapsedMs)
    increment(minuteCounts, `${pipeline} ${elapsedMs < 1 ? 0 : Math.floor(Math.log2(elapsedMs)) + 1}`, 1)
    const ownerUsage = usage.getOrInsertComputed(record.get('owner')!, () => ({
      unfinished: 0,
      bytes: 0,
      residentBytes: 0,
    }))
    ownerUsage.unfinished--
    ownerUsage.bytes += addedBytes
    ownerUsage.residentBytes += constants.overheadBytes + Number(record.get('size'))
    for (const replyQueue of replyQueues) {
      const earlier = replies.has(replyQueue) ? replies.get(replyQueue)! + replySeparator : ''
      replies.set(replyQueue, earlier + getSummaryValues(record).join(separator))
    }
  }
  const index = {
    txIds: transactions.map(({ txId }) => txId),
    digests: transactions.map(({ record }) => record.get('externalDigest') ?? false),
    bytesByOwner: [...usage].map(([owner, { residentBytes }]) => [owner, residentBytes]),
  }
  return {
    // The time in the id gives the archive's lag.
    id: `${now}-${generateId().slice(0, 12)}`,
    transactions,
    rows: transactions.map(({ record }) => encodeArchiveRow(record)).join(rowSeparator),
    index: JSON.stringify(index),
    counts,
    minuteCounts,
    usage,
    replies,
  }
}

/** Finishes a runner's transactions in batches, and builds their counters, long-poll replies and archive rows. */
export class Finisher {
  readonly #lease: Lease
  readonly #batcher: Batcher<FinishedTransaction, boolean>

  constructor(lease: Lease) {
    this.#lease = lease
    // A record is sent in its row, and part of it in its changes and its reply.
    const measure = ({ record }: FinishedTransaction): number => 2 * Number(record.get('size')) + 1000
    this.#batcher = new Batcher({ send: (transactions) => this.#send(transactions), measure })
  }

  /** Resolves to false, with nothing stored, if the transaction has been modified since its claim. */
  finish(transaction: FinishedTransaction): Promise<boolean> {
    return this.#batcher.add(transaction)
  }

  async #send(transactions: FinishedTransaction[]): Promise<BatchReply<boolean>> {
    const modifiedIds = new Set<string>()
    for (let unmodified = transactions; unmodified.length > 0;) {
      const refusedIds = await this.#lease.finish(buildBatch(unmodified, this.#lease.store.clock.now()))
      if (refusedIds.length === 0) break
      for (const txId of refusedIds) modifiedIds.add(txId)
      unmodified = unmodified.filter(({ txId }) => !modifiedIds.has(txId))
    }
    return { results: transactions.map(({ txId }) => !modifiedIds.has(txId)) }
  }
}
