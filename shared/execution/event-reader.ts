import { applySchema } from '../definition/check-input.ts'
import type { MessageDefinition } from '../definition/define-message.ts'
import type { ReceivedEvent, ReceiveOptions } from '../definition/step.ts'
import { InvalidValueError, LimitError, TxyardError } from '../model/errors.ts'
import { formatValue } from '../model/format-value.ts'
import { parseJson } from '../model/json.ts'
import { limits } from '../model/limits.ts'
import type { EventSender, UnhandledEvent } from '../model/requests.ts'
import type { ConsumedEvents } from '../redis/scripts/lease.ts'
import type { LeasedTransaction } from './leased-transaction.ts'

export interface EventPage {
  events: ReceivedEvent[]
  /** What the run has received of this queue, including these. */
  received: ConsumedEvents
}

/** `text` is the field `event:<name>:<index>`, which lua/includes/event-queues.lua describes. */
function decodeEvent(text: string): ReceivedEvent {
  const lineEnd = text.indexOf('\n')
  const envelope = parseJson(text.slice(text.indexOf('{'), lineEnd)) as UnhandledEvent
  const sender: EventSender = envelope.sender ?? { type: 'webhook', name: envelope.webhook }
  return {
    id: envelope.eventId ?? text.slice(0, text.indexOf(' ')),
    value: parseJson(text.slice(lineEnd + 1)),
    time: Date.parse(envelope.receivedTime),
    sender,
  }
}

export function checkReceiveLimit({ limit = 100 }: ReceiveOptions = {}): number {
  if (Number.isInteger(limit) && limit >= 1 && limit <= limits.receivedEvents) return limit
  throw new LimitError(
    `the limit of receiveEvents must be from 1 to ${limits.receivedEvents}, not ${formatValue(limit)}`,
  )
}

/** A stored switch or event as its schema gives it. One that does not fit makes the transaction stuck. */
export async function applyDefinition({ kind, name, schema }: MessageDefinition, value: unknown): Promise<unknown> {
  try {
    return await applySchema(schema, value, `the stored ${kind} "${name}" does not fit its schema`, 'value')
  } catch (error) {
    throw error instanceof TxyardError ? new InvalidValueError(error.message) : error
  }
}

/** Reads up to `limit` events that follow those which this run has received. Only its commit consumes them. */
export async function readEvents(tx: LeasedTransaction, name: string, limit: number): Promise<EventPage> {
  const { isCurrent } = tx
  const readFields = (names: string[]): ReadonlyMap<string, string> | Promise<ReadonlyMap<string, string>> =>
    isCurrent ? tx.fields : tx.readFields(names)
  const queueField = `eventQueue:${name}`
  const [head = 0, tail = 0] = (await readFields([queueField])).get(queueField)?.split(' ').map(Number) ?? []
  const { index, byteCount } = tx.receivedEvents?.get(name) ?? { index: head, byteCount: 0 }
  const names = Array.from({ length: Math.min(limit, tail - index) }, (_, offset) => `event:${name}:${index + offset}`)
  const fields = names.length > 0 ? await readFields(names) : undefined
  const texts = names.map((field) => fields!.get(field)!)
  for (const text of texts) tx.holdPayload(text)
  const addedBytes = texts.reduce((sum, text) => sum + Buffer.byteLength(text), 0)
  return {
    events: texts.map(decodeEvent),
    received: { name, index: index + texts.length, byteCount: byteCount + addedBytes },
  }
}
