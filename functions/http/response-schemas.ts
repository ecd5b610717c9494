import * as z from 'zod/mini'
import type { ApiStats, KeyInfo, NewKey, StatePage, WebhookEvent } from '../../shared/client/responses.ts'
import { type ErrorCode, errorStatus } from '../../shared/model/errors.ts'
import {
  type EventResult,
  type SwitchResult,
  type UnhandledEventEntry,
  type UnhandledEventPage,
  unhandledReasons,
} from '../../shared/model/requests.ts'
import {
  finalStatuses,
  statuses,
  type ResourceStats,
  type ScheduleStats,
  type Summary,
  type TransactionPage,
} from '../../shared/model/views.ts'

/** Creates an object schema. The compiler checks that `shape` has exactly the fields of `Type`. */
function objectSchemaFor<Type>(shape: { [Field in keyof Type]-?: z.ZodMiniType }): z.ZodMiniObject {
  return z.object(shape)
}

const text = z.string()
const count = z.number()
const time = z.iso.datetime()
const anyJson = z.unknown()
const textOrNull = z.nullable(text)
const countOrNull = z.nullable(count)
const timeOrNull = z.nullable(time)
const status = z.enum(statuses)

const summaryFields = {
  metadata: objectSchemaFor<Summary['metadata']>({
    owner: text,
    txId: text,
    externalId: textOrNull,
    transactionType: text,
    status,
    sequenceOfUpdate: count,
    startTime: time,
    completionTime: timeOrNull,
    completionNote: textOrNull,
    lastUpdated: time,
    notifiedTime: timeOrNull,
  }),
  progressReport: anyJson,
  data: anyJson,
}
const summary = objectSchemaFor<Summary>(summaryFields)

const flowEntry = objectSchemaFor<StatePage['flow'][number]>({
  i: count,
  p: z.optional(count),
  stepId: text,
  phase: z.enum(['pipeline', 'invoke', 'rollback', 'abandon']),
  stepType: textOrNull,
  pipelineName: z.optional(text),
  undoes: z.optional(count),
  ts1: count,
  ts2: count,
  ts3: count,
  nodeId: textOrNull,
  vog_nodeGroup: text,
  input: anyJson,
  output: anyJson,
  note: textOrNull,
  completionStatus: z.nullable(z.enum(finalStatuses)),
  failedAttempts: count,
  error: textOrNull,
  sleeps: count,
})

const jsonObject = z.record(text, anyJson)

const state = objectSchemaFor<StatePage>({
  txId: text,
  owner: text,
  externalId: textOrNull,
  parent: textOrNull,
  references: z.array(text),
  transactionData: z.looseObject({
    transactionType: text,
    status,
    transactionInput: anyJson,
    transactionOutput: anyJson,
  }),
  current: z.looseObject({ nodeGroup: text, stepType: textOrNull, attempts: count, error: textOrNull }),
  retry: z.looseObject({
    counter: count,
    sleepingSince: countOrNull,
    wakeTime: countOrNull,
    wakeSwitch: z.nullable(z.union([text, z.array(text)])),
  }),
  webhook: z.looseObject({ status: textOrNull, retryCount: count, comment: textOrNull, nextAttempt: countOrNull }),
  progressReport: anyJson,
  steps: z.record(text, jsonObject),
  flow: z.array(flowEntry),
  flowNext: countOrNull,
  switches: z.record(text, z.object({ value: anyJson, unacknowledged: z.boolean() })),
  events: z.record(text, z.object({ count })),
  history: z.array(jsonObject),
  location: z.enum(['redis', 'archive']),
  omitted: z.optional(z.array(text)),
})

const backlog = z.object({ waiting: count, lagMs: count })

const stats = objectSchemaFor<ApiStats>({
  time: count,
  shards: count,
  pipelines: z.array(z.object({ name: text, nodeGroup: text, startable: z.boolean() })),
  counts: z.record(status, count),
  nodeGroups: z.array(z.object({ name: text, queued: count, queueAgeMs: count, runners: count })),
  timers: backlog,
  archive: backlog,
  webhooks: z.object({ pending: count, delivered: count, failed: count }),
  events: objectSchemaFor<ApiStats['events']>({ held: count, unhandled: count, bufferUsage: z.number() }),
  resources: z.array(
    objectSchemaFor<ResourceStats>({
      name: text,
      running: count,
      waiting: count,
      circuitBreaker: z.enum(['open', 'closed']),
      pausedUntil: countOrNull,
    }),
  ),
  paused: z.object({ transactionTypes: z.array(text), resources: z.array(text) }),
  schedules: z.array(
    objectSchemaFor<ScheduleStats>({ name: text, nextTime: countOrNull, lastTxId: textOrNull, skippedCount: count }),
  ),
  sweptAgoMs: countOrNull,
  minutes: z.array(z.looseObject({ time: count, pipeline: text, started: count })),
  operatorStart: z.boolean(),
})

const unhandledEvent = objectSchemaFor<UnhandledEventEntry & { owner: string; externalId: string; reference: string }>({
  id: text,
  webhook: text,
  reason: z.enum(unhandledReasons),
  receivedTime: time,
  unhandledTime: time,
  txId: z.optional(text),
  owner: z.optional(text),
  externalId: z.optional(text),
  reference: z.optional(text),
  switch: z.optional(text),
  event: z.optional(text),
  sender: z.optional(z.object({ type: text, name: textOrNull })),
  value: anyJson,
  eventId: z.optional(text),
  version: z.optional(z.number()),
})

const keyFields = { id: text, owner: textOrNull, name: text, createdTime: time }

/** The response schemas of the OpenAPI document. Responses are not validated against them at run time. */
export const responseSchemas = {
  Summary: summary,
  TransactionPage: objectSchemaFor<TransactionPage>({ transactions: z.array(summary), cursor: textOrNull }),
  State: state,
  Switch: z.object({ value: anyJson }),
  SwitchResult: objectSchemaFor<SwitchResult>({ changed: z.boolean(), woke: z.boolean() }),
  EventResult: objectSchemaFor<EventResult>({ queued: z.boolean(), woke: z.boolean() }),
  BatchResults: z.object({
    results: z.array(
      z.union([
        z.object({ summary, isTruncated: z.optional(z.literal(true)) }),
        z.object({ error: z.object({ code: text, message: text }) }),
      ]),
    ),
  }),
  PauseResult: z.object({ paused: z.boolean() }),
  UnhandledEventPage: objectSchemaFor<UnhandledEventPage>({ events: z.array(unhandledEvent), cursor: textOrNull }),
  Stats: stats,
  Health: z.object({ status: z.literal('ok') }),
  WebhookSecret: z.object({ secret: text }),
  NewKey: objectSchemaFor<NewKey>({ ...keyFields, key: text }),
  Keys: z.object({ keys: z.array(objectSchemaFor<KeyInfo>(keyFields)) }),
  RevokedKey: z.object({ id: text }),
  WebhookEvent: objectSchemaFor<WebhookEvent>({
    ...summaryFields,
    eventType: z.enum(['complete', 'progressReport']),
    eventTime: time,
  }),
  Problem: z.object({
    title: text,
    status: count,
    code: z.enum(Object.keys(errorStatus) as ErrorCode[]),
    detail: text,
  }),
}

export type ResponseSchemaName = keyof typeof responseSchemas
