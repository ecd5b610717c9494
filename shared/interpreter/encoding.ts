// How a cursor and a flow entry are stored: as JSON arrays of their values, which take half the bytes of objects at every
// step and in the archive. The order of each list below is part of the format, so a new key goes last.
import { cloneCursor, type Cursor, type Frame, type OpenStep, openStep, type StoredEntry } from './cursor.ts'
import type { Plan } from './plan.ts'

type Row = unknown[]

/** The compiler refuses a list that leaves a key out. */
function listKeys<Value>(all: Record<keyof Value, true>): (keyof Value)[] {
  return Object.keys(all) as (keyof Value)[]
}

const frameKeys = listKeys<Frame>({
  entry: true,
  pipeline: true,
  index: true,
  input: true,
  enteredAt: true,
  iterationCount: true,
})
const stepKeys = listKeys<OpenStep>({
  entry: true,
  enteredAt: true,
  onceFrom: true,
  startedAt: true,
  outcomeUnknown: true,
  failures: true,
  error: true,
  seenCrashes: true,
  stateBytes: true,
})
const cursorKeys = listKeys<Cursor>({
  frames: true,
  step: true,
  entryCount: true,
  input: true,
  node: true,
  note: true,
  undo: true,
  ending: true,
  irreversible: true,
  unchecked: true,
  settlesAt: true,
})
const entryKeys = listKeys<StoredEntry>({
  parent: true,
  index: true,
  times: true,
  input: true,
  output: true,
  node: true,
  sleeps: true,
  once: true,
  note: true,
  previous: true,
  status: true,
  pipeline: true,
  phase: true,
  undoes: true,
  failures: true,
  error: true,
})

/** An absent value becomes null, or is left out at the end. */
function toRow<Value>(keys: (keyof Value)[], value: Value): Row {
  let length = keys.length
  while (value[keys[length - 1]!] === undefined) length--
  const row: Row = []
  for (let index = 0; index < length; index++) row.push(value[keys[index]!])
  return row
}

function fromRow<Value>(keys: (keyof Value)[], row: Row): Value {
  const value: Partial<Record<keyof Value, unknown>> = {}
  keys.forEach((key, index) => (value[key] = row[index] ?? undefined))
  return value as Value
}

export function encodeCursor(cursor: Cursor): string {
  const row = toRow(cursorKeys, cursor)
  row[0] = cursor.frames.map((frame) => toRow(frameKeys, frame))
  row[1] = cursor.step && toRow(stepKeys, cursor.step)
  return JSON.stringify(row)
}

export function decodeCursor(text: string): Cursor {
  const [frames, step, ...rest] = JSON.parse(text) as [Row[], Row | null, ...Row]
  return fromRow(cursorKeys, [
    frames.map((row) => fromRow(frameKeys, row)),
    step && fromRow<OpenStep>(stepKeys, step),
    ...rest,
  ])
}

/** The cursor in a transaction's fields. There is no `stateJSON` until the first commit. */
export function readCursor(plan: Plan, fields: ReadonlyMap<string, string>): Cursor {
  const stored = fields.get('stateJSON')
  if (stored) return cloneCursor(decodeCursor(stored))
  const pipeline = fields.get('transactionType')!
  const enteredAt = Number(fields.get('startTime'))
  const checkedInput = fields.get('checkedInput')
  const input = checkedInput ?? 'transactionInput'
  return cloneCursor({
    frames: [{ entry: 0, pipeline, index: 0, input, enteredAt }],
    step: openStep(1, enteredAt, 0),
    entryCount: 2,
    input,
    unchecked: checkedInput ? undefined : plan.get(pipeline)!.checksInput,
  })
}

export function encodeEntry(entry: StoredEntry): string {
  return JSON.stringify(toRow(entryKeys, entry))
}

export function decodeEntry(text: string): StoredEntry {
  return fromRow(entryKeys, JSON.parse(text) as Row)
}
