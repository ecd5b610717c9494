export const finalStatuses = ['success', 'failed', 'aborted', 'cancelled'] as const
export const statuses = ['queued', 'running', 'sleeping', 'stuck', ...finalStatuses] as const
export type FinalStatus = (typeof finalStatuses)[number]
export type Status = (typeof statuses)[number]
export type WebhookStatus = 'pending' | 'delivered' | 'failed'

export function isFinal(status: string): status is FinalStatus {
  return (finalStatuses as readonly string[]).includes(status)
}

/** What a client sees of a transaction. Times are ISO 8601. */
export interface Summary<Data = unknown> {
  metadata: {
    owner: string
    txId: string
    externalId: string | null
    transactionType: string
    status: Status
    sequenceOfUpdate: number
    startTime: string
    completionTime: string | null
    /** The last note, or why the transaction is stuck. */
    completionNote: string | null
    lastUpdated: string
    notifiedTime: string | null
  }
  progressReport: unknown
  data: Data | null
}

/** One pipeline, step, rollback or abandon that began. Times are milliseconds since the epoch; 0 is "not yet". */
export interface FlowEntry {
  i: number
  /** The entry of the pipeline that this one ran in. Entry 0 has none. */
  p?: number
  stepId: string
  phase: 'pipeline' | 'invoke' | 'rollback' | 'abandon'
  stepType: string | null
  /** The pipeline that a `pipeline` entry runs. */
  pipelineName?: string
  /** The entry that a rollback or an abandon undoes. */
  undoes?: number
  /** Reached, first run, ended. */
  ts1: number
  ts2: number
  ts3: number
  nodeId: string | null
  vog_nodeGroup: string
  input: unknown
  output: unknown
  note: string | null
  completionStatus: FinalStatus | null
  /** Runs that threw, timed out or crashed, and the text of the latest. */
  failedAttempts: number
  error: string | null
  sleeps: number
}

/** A step as a pipeline lists it. It is stored with each transaction, so it is plain JSON. */
export interface StepData {
  readonly stepType: string
  readonly [option: string]: unknown
}

export interface StepState {
  vogPath: string
  vogI: number
  vogP: string | null
  level: number
  fullSequence: string
  status: Status | 'rolledBack'
  stepDefinition: StepData | string
  pipelineSteps?: readonly StepData[]
  childStepIds?: string[]
}

/** Something an operator did. Repeats in a row are one entry. */
export interface HistoryEntry {
  action: 'setSwitch' | 'sendEvent' | 'wake' | 'resume' | 'skip' | 'cancel' | 'abort' | 'redeliver'
  by: string
  /** The name of the switch or the event. */
  name?: string
  time: number
  count: number
}

/** What an operator sees of a transaction. */
export interface State {
  txId: string
  owner: string
  externalId: string | null
  parent: string | null
  references: string[]
  transactionData: {
    transactionType: string
    status: Status
    metadata: { webhook: string | null; progressReports: boolean }
    transactionInput: unknown
    transactionOutput: unknown
    startTime: string
    completionTime: string | null
    completionNote: string | null
    lastUpdated: string
    notifiedTime: string | null
    cancelRequested: boolean
  }
  current: {
    nodeGroup: string
    nodeId: string | null
    pipelineName: string
    stepType: string | null
    /** Attempts that the current step has used, and the text of its latest error. */
    attempts: number
    error: string | null
    /** The throttle that the transaction is waiting for. */
    throttledBy: string | null
    /** The transaction that holds the mutex which this one is waiting for. */
    blockedBy: string | null
    /** What it is waiting for while it is `queued`, other than a runner. */
    waitingFor: { type: 'mutex' | 'throttle' | 'resource' | 'pause'; name: string } | null
    /** What the current step stored with `retry({ state })`. */
    stepState: unknown
  }
  retry: {
    sleepingSince: number | null
    counter: number
    wakeTime: number | null
    wakeSwitch: string | string[] | null
    wakeEvent: string | string[] | null
    wakeNodeGroup: string | null
    wakeStepId: string | null
    wakeF2i: number | null
  }
  webhook: {
    type: 'complete' | 'progressReport' | null
    retryCount: number
    status: WebhookStatus | null
    comment: string | null
    initialAttempt: number | null
    latestAttempt: number | null
    nextAttempt: number | null
  }
  progressReport: unknown
  steps: Record<string, StepState>
  flow: FlowEntry[]
  /** When the flow is too long for one response: the `flowFrom` of the next page. */
  flowNext: number | null
  switches: Record<string, { value: unknown; unacknowledged: boolean }>
  /** How many unconsumed events each queue has. An empty queue is left out. */
  events: Record<string, { count: number }>
  history: HistoryEntry[]
  location: 'redis' | 'archive'
}

export interface TransactionPage {
  transactions: Summary[]
  cursor: string | null
}

export interface MinuteStats {
  /** The minute's start, in milliseconds since the epoch. */
  time: number
  pipeline: string
  started: number
  success: number
  failed: number
  aborted: number
  cancelled: number
  /** From start to result, of those that ended in this minute. Percentiles are rounded up to a power of two. */
  latencyMs: { mean: number; p50: number; p99: number } | null
}

export interface ResourceStats {
  name: string
  /** Transactions that hold a permit. */
  running: number
  /** It may include transactions that were cancelled while they waited. */
  waiting: number
  circuitBreaker: 'open' | 'closed'
  /** When the pause that a step asked for with `pauseResource` ends. */
  pausedUntil: number | null
}

export interface ScheduleStats {
  name: string
  nextTime: number | null
  lastTxId: string | null
  /** Times that were skipped since the schedule was first deployed. */
  skippedCount: number
}

export interface Stats {
  time: number
  shards: number
  pipelines: { name: string; nodeGroup: string; startable: boolean }[]
  /** Unfinished statuses count transactions now; final ones count all that ever ended so. */
  counts: Record<Status, number>
  nodeGroups: { name: string; queued: number; queueAgeMs: number; runners: number }[]
  timers: { waiting: number; lagMs: number }
  archive: { waiting: number; lagMs: number }
  /** `delivered` and `failed` count since the start. */
  webhooks: { pending: number; delivered: number; failed: number }
  events: {
    /** Provider events in Redis that wait for their reference, for `onUnhandled` or for Postgres. */
    held: number
    /** Provider events that have become unhandled since the start. */
    unhandled: number
    /** From 0 to 1: the usage of the fullest webhook's buffer. At 1, events that need that buffer get 503. */
    bufferUsage: number
  }
  resources: ResourceStats[]
  /** What operators have paused. */
  paused: { transactionTypes: string[]; resources: string[] }
  schedules: ScheduleStats[]
  /** How long ago the shard that has waited longest was swept. */
  sweptAgoMs: number | null
  /** The last hour, oldest first. A minute in which a pipeline did nothing is left out. */
  minutes: MinuteStats[]
}
