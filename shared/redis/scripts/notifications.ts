// Result webhooks and hooks: lua/notifications/.
import { separator } from '../../model/fields.ts'
import type { UnhandledReason } from '../../model/requests.ts'
import type { SummaryValues } from '../../model/summary.ts'
import { pushFields } from '../arguments.ts'
import type { Store } from '../store.ts'
import type { ClaimStatus, Heartbeat } from './workers.ts'

/** An offloaded transaction has no `url`, and only part of its `summary`. */
export interface TransactionSubject {
  type: 'transaction'
  url: string
  eventType: string
  eventTime: string
  summary: SummaryValues
}

export interface EventSubject {
  type: 'event'
  reason: UnhandledReason
  /** Set while the event is buffered for its reference. */
  referenceDigest: string
  unhandledTime: number
  txId: string
  /** What earlier attempts have completed. */
  progress: string
  json: string
}

/** One leased attempt. */
export interface Notification {
  /** A txId, or the id of a provider event. */
  id: string
  partition: string
  token: string
  eventNumber: string
  retryCount: number
  byteCount: number
  subject: TransactionSubject | EventSubject
}

export interface NotificationClaim {
  status: ClaimStatus
  release: string | undefined
  /** The waits between attempts at a result webhook. */
  webhookRetriesMs: number[]
  /** Until the next retry or expired lease; Infinity if there is none. */
  nextDueMs: number
  notifications: Notification[]
}

export interface NotificationLimits {
  leaseMs: number
  capacity: number
  maxPerPartition: number
  inFlightByPartition: ReadonlyMap<string, number>
}

export type AttemptResult = { comment?: string } & (
  { outcome: 'delivered' | 'failed' } | { outcome: 'retry'; waitMs: number }
)

function decodeSubject(id: string, details: string[]): Notification['subject'] {
  if (!id.startsWith('ev-')) {
    const [url = '', eventType = '', eventTime = '', ...summary] = details
    return { type: 'transaction', url, eventType, eventTime, summary }
  }
  const [reason, referenceDigest = '', unhandledTime, txId = '', progress = '', json = ''] = details
  return {
    type: 'event',
    reason: reason as UnhandledReason,
    referenceDigest,
    unhandledTime: Number(unhandledTime),
    txId,
    progress,
    json,
  }
}

function decodeNotification(packed: string): Notification {
  const [id = '', partition = '', token = '', eventNumber = '', retryCount, offloadedBytes, ...details] =
    packed.split(separator)
  const subject = decodeSubject(id, details)
  return {
    id,
    partition,
    token,
    eventNumber,
    retryCount: Number(retryCount),
    byteCount: packed.length + Number(offloadedBytes),
    subject,
  }
}

export async function claimNotifications(
  store: Store,
  shard: number,
  { pool, worker, sequence, mode, release = '' }: Heartbeat,
  { leaseMs, capacity, maxPerPartition, inFlightByPartition }: NotificationLimits,
): Promise<NotificationClaim> {
  const args = pushFields(
    [pool, worker, sequence, mode, release, leaseMs, capacity, maxPerPartition],
    inFlightByPartition,
  )
  const [status, installed, retries, nextDueMs, ...packed] = await store.call('notifications/claim', shard, args)
  return {
    status: status as ClaimStatus,
    release: installed,
    webhookRetriesMs: JSON.parse(retries!) as number[],
    nextDueMs: Number(nextDueMs) < 0 ? Infinity : Number(nextDueMs),
    notifications: packed.map(decodeNotification),
  }
}

/** Resolves to false if the attempt's lease had expired. */
export async function recordAttempt(
  store: Store,
  shard: number,
  pool: string,
  { id, token, eventNumber }: Notification,
  result: AttemptResult & { startedAt: number },
): Promise<boolean> {
  const waitMs = result.outcome === 'retry' ? Math.ceil(result.waitMs) : 0
  // A stored field must contain no control character, and a comment may quote a receiver.
  const comment = result.comment?.replace(/\p{Cc}/gu, ' ') ?? ''
  const args = [pool, id, token, eventNumber, result.outcome, waitMs, comment, result.startedAt]
  return (await store.callItem('notifications/record-attempt', shard, args))[0] === 'ok'
}
