import { listFields } from './hash-fields.ts'
import { limits } from './limits.ts'
import { finalStatuses } from './views.ts'

/** The format of the data in Redis and in Postgres. */
export const storeFormat = 2

/** Values that both TypeScript and Lua use. The linker replaces `CONSTANTS.<name>` in a script with the value. */
export const constants = {
  format: String(storeFormat),
  /** Separates the fields of a script's result and of an archived record. JSON and names never contain it. */
  separator: '\x1f',
  isFinalStatus: Object.fromEntries(finalStatuses.map((status) => [status, true])),
  summaryFields: listFields('summary'),
  claimedFields: listFields('claimed'),
  maxSwitches: limits.switchesPerTransaction,
  maxEvents: limits.unconsumedEvents,
  /** Precedes the name of an event queue in a list of switch names. No switch's name has a slash. */
  eventPrefix: 'event/',
  maxStateBytes: limits.stateBytes,
  /** Provider events that one webhook may have in one shard's Redis, and their bytes. */
  maxBufferedEvents: 100_000,
  maxBufferedBytes: 64 * 2 ** 20,
  /** The index in a txId of the two hex digits of its shard. */
  txIdShardStart: 17,
  /** What a transaction in Redis counts against `maxBytesPerOwner`, besides its `size`. */
  overheadBytes: 512,
  /** A hash up to this size is read or copied by one command, in a bounded time. */
  singleReadBytes: 256 * 1024,
  /** The summary of a transaction under this size is copied to its long polls. */
  inlineReplyBytes: 16 * 1024,
  /** Of a larger transaction a runner claims the metadata, and reads the payloads as it needs them. */
  completeClaimBytes: 8192,
  /** A snapshot, a restore or another task that its worker does not complete is due again after this. */
  taskLeaseMs: 10_000,
} as const
