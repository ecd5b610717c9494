import { computeDigest } from '../model/ids.ts'
import { toCanonicalJson, parseJson, toJson } from '../model/json.ts'
import type { UnhandledEvent, UnhandledEventFilter, UnhandledEventPage, UnhandledReason } from '../model/requests.ts'
import type { Engine } from './engine.ts'

export interface UnhandledEventReport {
  id: string
  event: UnhandledEvent
  reason: UnhandledReason
  /** Milliseconds since the epoch. */
  unhandledTime: number
}

/** Keeps a page under Lambda's 6 MB response limit, including the event that exceeds it and JSON escaping. */
const maxPageBytes = 768 * 1024

/** Without an `eventId`, a repeat cannot be distinguished from a new event, so each delivery has its own key. */
function computeDeduplicationKey({ id, event, reason }: UnhandledEventReport): string {
  if (event.eventId === undefined) return id
  return computeDigest(toCanonicalJson({ ...event, receivedTime: null, reason }))
}

/** Stores `report` in Postgres, idempotently. Returns false if another delivery of the same event is already stored. */
export async function saveUnhandledEvent(engine: Engine, report: UnhandledEventReport): Promise<boolean> {
  const { id, event, reason, unhandledTime } = report
  return (await engine.archive()).saveUnhandledEvent({
    id,
    deduplicationKey: computeDeduplicationKey(report),
    webhook: event.webhook,
    reason,
    txId: event.txId ?? null,
    unhandledTime,
    event: toJson(event),
  })
}

/** Lists acknowledged provider events that no step has read, newest first. */
export async function listUnhandledEvents(engine: Engine, filter: UnhandledEventFilter): Promise<UnhandledEventPage> {
  const { rows, cursor } = await (await engine.archive()).listUnhandledEvents(filter, maxPageBytes)
  const events = rows.map(({ id, reason, unhandledTime, event }) => ({
    id,
    reason,
    unhandledTime: new Date(unhandledTime).toISOString(),
    ...(parseJson(event) as UnhandledEvent),
  }))
  return { events, cursor }
}
