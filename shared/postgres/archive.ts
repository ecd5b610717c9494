import type { Fields } from '../model/fields.ts'
import type { SummaryValues } from '../model/summary.ts'
import type { ApiKey, ListFilter, UnhandledEventFilter, UnhandledReason } from '../model/requests.ts'

export type ArchiveFilter = Omit<ListFilter, 'from' | 'to' | 'cursor' | 'reference'> & {
  /** Only ids with `fromId <= txId < beforeId`. */
  fromId: string
  beforeId: string
}

export interface ScannedRow {
  txId: string
  sequence: number
  owner: string
  externalId: string | null
  status: string
  webhookStatus: string | null
  references: readonly string[]
  /** It is unfinished, or has a webhook or a hook to deliver. */
  hasWorkLeft: boolean
}

export interface SaveRequest {
  shard: number
  saveNumber: number
  /** How many saves of this shard Postgres must have committed already. */
  confirmedSaveCount: number
  /** As model/archive-row.ts encodes them. */
  rows: Buffer
}

export interface SaveResult {
  committedCount: number
  /** The transactions for which Postgres keeps another version than the one that was sent. */
  supersededIds: string[]
}

export interface SummaryPage {
  /** By txId, newest first. */
  summaries: Map<string, SummaryValues>
  hasMore: boolean
}

/** A member of a family whose root finished at `rootTime`. */
export interface ExpiredRow {
  txId: string
  rootId: string
  rootTime: string
}

export interface UnhandledEventRow {
  /** The id of the event's record in Redis. */
  id: string
  /** Equal for repeated deliveries of one event. */
  deduplicationKey: string
  webhook: string
  reason: UnhandledReason
  txId: string | null
  /** Milliseconds since the epoch. */
  unhandledTime: number
  /** JSON text. */
  event: string
}

export interface UnhandledEventRowPage {
  rows: Pick<UnhandledEventRow, 'id' | 'reason' | 'unhandledTime' | 'event'>[]
  cursor: string | null
}

/** Postgres. Every method has a deadline, and throws UnavailableError when the server cannot be reached. */
export interface Archive {
  /** Stores rows in one commit, each only if its sequence is higher. Undefined if Postgres has lost confirmed saves. */
  save(request: SaveRequest): Promise<SaveResult | undefined>
  readSaveCounters(shard: number): Promise<{ committedCount: number; highestNumber: number }>
  /** Unknown ids are left out. So is any row after about `maxBytes`, but never the first. */
  readRecords(txIds: readonly string[], maxBytes: number): Promise<Fields[]>
  readSummaries(txIds: readonly string[]): Promise<Map<string, SummaryValues>>
  readSequences(txIds: readonly string[]): Promise<Map<string, number>>
  /** At most `filter.limit` summaries, and fewer once they reach about `maxBytes`. */
  listSummaries(filter: ArchiveFilter, maxBytes: number): Promise<SummaryPage>
  /** The rows after `afterId`, oldest first. */
  scan(afterId: string, limit: number): Promise<ScannedRow[]>
  findExternalId(owner: string, externalId: string): Promise<string | undefined>
  /** The newest transaction that added this reference. */
  findReference(reference: string): Promise<string | undefined>
  /** The members of families that all finished before `beforeTime`, from the family after that of `after`. */
  listExpired(beforeTime: number, after: ExpiredRow | undefined, limit: number): Promise<ExpiredRow[]>
  deleteTransactions(txIds: readonly string[], beforeTime: number): Promise<void>
  /** Deletes up to `limit` events that became unhandled before `beforeTime`, and resolves to their count. */
  pruneUnhandledEvents(beforeTime: number, limit: number): Promise<number>
  /** Idempotent. Returns false if a row with another `id` has this `deduplicationKey`, so that `row` is a repeat. */
  saveUnhandledEvent(row: UnhandledEventRow): Promise<boolean>
  /** Newest first: at most `filter.limit` rows, and fewer once they reach `maxBytes`. */
  listUnhandledEvents(filter: UnhandledEventFilter, maxBytes: number): Promise<UnhandledEventRowPage>
  isEmpty(): Promise<boolean>
  /** Copies of what else Redis holds, from which a lost Redis is rebuilt. */
  savePlans(plans: ReadonlyMap<string, string>): Promise<void>
  listPlans(): Promise<Map<string, string>>
  saveKey(key: ApiKey): Promise<void>
  deleteKey(id: string): Promise<void>
  listKeys(): Promise<ApiKey[]>
  close(): Promise<void>
}
