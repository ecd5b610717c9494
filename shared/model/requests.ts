import type { ErrorCode } from './errors.ts'
import type { Status, Summary, WebhookStatus } from './views.ts'

/** A start whose shape has been checked. The engine checks the data's size, its schema and the webhook's address. */
export interface StartRequest {
  owner: string
  transactionType: string
  data: unknown
  externalId?: string | undefined
  webhook?: string | undefined
  progressReports?: boolean | undefined
  /** Milliseconds since the epoch. */
  startAt?: number | undefined
  traceparent?: string | undefined
  /** A mutex to acquire before the pipeline's own. */
  otherMutexKey?: string | undefined
}

export type BatchResult<Data = unknown> =
  | {
      summary: Summary<Data>
      /** The batch repeats starts with large results, so this summary lacks its data, progress report and note. */
      isTruncated?: true
      error?: undefined
    }
  | { summary?: undefined; error: { code: ErrorCode; message: string } }

export type PauseKind = 'transactionType' | 'resource'
export type PauseTarget = { transactionType: string } | { resource: string }

/** Who is asking. With neither field it is the application's own code, with an operator's rights. */
export interface Caller {
  /** Set for a client key: it reaches only this owner's transactions, and only as their pipelines allow. */
  owner?: string | undefined
  /** Set for an operator key: the name that the transaction's history records. */
  operator?: string | undefined
}

export interface SwitchWrite {
  name: string
  value: unknown
  eventId?: string | undefined
  version?: number | undefined
}

export interface SwitchResult {
  changed: boolean
  woke: boolean
}

export interface EventWrite {
  name: string
  value: unknown
  eventId?: string | undefined
}

export interface EventResult {
  /** False if the event was ignored as a repeat. */
  queued: boolean
  woke: boolean
}

/** `name` is the owner of a client key, the name of an operator key or of a webhook, or null for `connect()`. */
export interface EventSender {
  type: 'client' | 'operator' | 'webhook' | 'connect'
  name: string | null
}

export interface SkipRequest {
  note: string
  /** The output of the skipped step. Without it, the input passes through. */
  output?: unknown
}

export interface WaitOptions {
  timeoutMs: number
  /** Also end the wait when `sequenceOfUpdate` exceeds this. */
  after?: number | undefined
}

export interface ListFilter {
  owner?: string | undefined
  status?: Status | undefined
  transactionType?: string | undefined
  parent?: string | undefined
  reference?: string | undefined
  /** Without `owner`, it finds this id of every owner. */
  externalId?: string | undefined
  webhookStatus?: WebhookStatus | undefined
  /** Start times in milliseconds since the epoch: `from` is included and `to` is not. */
  from?: number | undefined
  to?: number | undefined
  cursor?: string | undefined
  limit: number
}

export type EventTarget = { txId: string } | { owner: string; externalId: string } | { reference: string }

/** One switch write or one queued event that a provider's webhook asked for. It has `switch` or `event`. */
export type ProviderEvent = EventTarget & {
  switch?: string
  event?: string
  value: unknown
  eventId?: string | undefined
  version?: number | undefined
}

export const unhandledReasons = ['finished', 'notFound', 'unread', 'overwritten', 'rejected'] as const

/**
 * - `finished`: its transaction had already ended.
 * - `notFound`: no transaction matched its target.
 * - `unread`: its transaction ended, and no step had read it.
 * - `overwritten`: another write replaced it before a step read it.
 * - `rejected`: it was buffered, and exceeded a limit when it was applied.
 */
export type UnhandledReason = (typeof unhandledReasons)[number]

/** A provider event that was acknowledged, and that no step has read. */
export type UnhandledEvent = ProviderEvent & {
  /** Empty for a queued event that came from no webhook. That has a `sender`. */
  webhook: string
  sender?: EventSender
  /** ISO 8601. */
  receivedTime: string
  /** Set if the event named a txId or its transaction was found. */
  txId?: string
}

export type UnhandledEventEntry = UnhandledEvent & {
  id: string
  reason: UnhandledReason
  /** When it became unhandled, in ISO 8601. */
  unhandledTime: string
}

export interface UnhandledEventFilter {
  webhook?: string | undefined
  reason?: UnhandledReason | undefined
  cursor?: string | undefined
  limit: number
}

export interface UnhandledEventPage {
  /** Newest first. A page of large events has fewer than `limit`. */
  events: UnhandledEventEntry[]
  /** Null on the last page. */
  cursor: string | null
}

export interface ApiKey {
  id: string
  /** SHA-256 of the key, in hex. The key itself is never stored. */
  hash: string
  /** Null for an operator key. */
  owner: string | null
  name: string
  createdTime: string
}
