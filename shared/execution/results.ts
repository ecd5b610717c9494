import { inspect } from 'node:util'
import { resultKind, type RetryOptions, type StepResult } from '../definition/step.ts'
import { LimitError } from '../model/errors.ts'
import type { Outcome } from '../interpreter/outcome.ts'
import { limits } from '../model/limits.ts'
import { toMs, toTime } from '../model/duration.ts'
import { encodeValue } from '../model/json.ts'
import { constants } from '../model/constants.ts'
import { checkEventName, checkSwitchName } from '../model/names.ts'
import { formatValue } from '../model/format-value.ts'

const retryOptions = new Set(['wakeSwitch', 'wakeEvent', 'after', 'at', 'state', 'pauseResource'])

/** An exception as an operator sees it. Only its stack and its causes': other fields may hold a request's secrets. */
export function describeError(error: unknown): string {
  try {
    return describeWithCauses(error, 0).slice(0, limits.noteCharacters)
  } catch {
    return 'The step threw a value that cannot be shown'
  }
}

function describeWithCauses(error: unknown, depth: number): string {
  if (!(error instanceof Error)) return inspect(error, { depth: 1 })
  const stack = typeof error.stack === 'string' ? error.stack : ''
  const text = stack && stack.includes(error.message) ? stack : `${error.name}: ${error.message}\n${stack}`
  const cause =
    error.cause instanceof Error && depth < 3 ? `\nCaused by ${describeWithCauses(error.cause, depth + 1)}` : ''
  return text.slice(0, limits.noteCharacters / 2) + cause
}

function toNote(note: unknown): string {
  // The client reads the note, so an exception's text goes there only if the step puts it there itself.
  if (note instanceof Error) return `The step gave an exception (${note.name}) in place of a note`
  return (typeof note === 'string' ? note : formatValue(note)).slice(0, limits.noteCharacters)
}

function encodeOutput(output: unknown): string | undefined {
  return output === undefined ? undefined : encodeValue(output, 'its output')
}

function toRetryOutcome(options: RetryOptions, now: number, hasResource: boolean): Outcome {
  if (typeof options !== 'object')
    throw new TypeError(`retry takes options, as in retry({ after: ${formatValue(options)} })`)
  const unknown = Object.keys(options).find((key) => !retryOptions.has(key))
  if (unknown)
    throw new TypeError(`retry has no option ${formatValue(unknown)}; it takes ${[...retryOptions].join(', ')}`)
  const switchNames = [options.wakeSwitch ?? []].flat().map((name) => checkSwitchName(name, 'wakeSwitch'))
  const eventNames = [options.wakeEvent ?? []]
    .flat()
    .map((name) => constants.eventPrefix + checkEventName(name, 'wakeEvent'))
  const names = [...new Set([...switchNames, ...eventNames])]
  const wait = typeof options.after === 'number' ? Math.max(options.after, 0) : options.after
  const after = wait === undefined ? undefined : toMs(wait, 'after')
  const at = options.at === undefined ? undefined : toTime(options.at, 'at')
  if (names.length === 0 && after === undefined && at === undefined) {
    throw new TypeError('retry needs a wakeSwitch, wakeEvent, after or at, or nothing would wake the step')
  }
  if (names.length > limits.switchesPerTransaction) {
    throw new LimitError(
      `it sleeps on ${names.length} switches and events; the limit is ${limits.switchesPerTransaction}`,
    )
  }
  const length = Math.min(after ?? Infinity, (at ?? Infinity) - now)
  if (length > limits.sleepMs && length < Infinity) {
    throw new LimitError(`it would sleep for ${Math.ceil(length / 86_400_000)} days; the limit is 10 years`)
  }
  if (options.pauseResource && (!hasResource || length === Infinity)) {
    throw new TypeError('pauseResource needs a step that has a resource, and after or at')
  }
  return {
    kind: 'retry',
    sleep: { after, at, wakeSwitch: names.join(' ') || undefined },
    state: options.state === undefined ? undefined : encodeValue(options.state, 'its state'),
    pauseMs: options.pauseResource ? Math.ceil(length) : undefined,
  }
}

export function isResult(value: unknown): value is StepResult {
  return typeof value === 'object' && value !== null && resultKind in value
}

/** What a step's return value means. A rollback or an abandon is done with any value but a retry, failed or stuck. */
export function toOutcome(value: unknown, isUndo: boolean, now: number, hasResource: boolean): Outcome {
  const result = Object(value) as StepResult
  switch (result[resultKind]) {
    case 'retry':
      return toRetryOutcome(result.options, now, hasResource)
    case 'stuck':
      return { kind: 'stuck', note: toNote(result.note) }
    case 'succeeded': {
      const note = result.note === undefined ? undefined : toNote(result.note)
      return { kind: 'succeeded', output: isUndo ? undefined : encodeOutput(result.output), note }
    }
    case 'failed':
      return { kind: 'failed', note: toNote(result.note), output: isUndo ? undefined : encodeOutput(result.output) }
    case 'aborted':
      if (isUndo) return { kind: 'succeeded' }
      return { kind: 'aborted', note: toNote(result.note), output: encodeOutput(result.output) }
    default:
      if (isUndo) return { kind: 'succeeded' }
      throw new TypeError(
        `invoke returned ${formatValue(value)}; return step.succeeded(), failed(), aborted(), retry() or stuck()`,
      )
  }
}
