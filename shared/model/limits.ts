const KiB = 1024
const MiB = 1024 * KiB

export const limits = {
  /** An input, an output or a `once` value, as UTF-8 JSON. */
  valueBytes: MiB,
  /** The result of a transaction. Only the output of util/parallel can be larger than `valueBytes`. */
  resultBytes: 4 * MiB,
  valueDepth: 128,
  switchBytes: 256 * KiB,
  switchesPerTransaction: 256,
  eventBytes: 256 * KiB,
  unconsumedEvents: 10_000,
  /** What one call of `receiveEvents` may ask for. */
  receivedEvents: 1000,
  batchStarts: 1000,
  branches: 100,
  progressBytes: 256 * KiB,
  noteCharacters: 4096,
  /** An externalId, a reference, an eventId or the name of a `once`. */
  idCharacters: 256,
  steps: 10_000,
  pipelineDepth: 100,
  stateBytes: 32 * MiB,
  parallelItems: 10_000,
  sleepMs: 3653 * 86_400_000,
  stepTimeoutMs: 600_000,
  settleTimeMs: 240_000,
  shards: 256,
  listLimit: 200,
} as const
