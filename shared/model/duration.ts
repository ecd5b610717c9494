import ms, { type StringValue } from 'ms'
import { TxyardError } from './errors.ts'
import { formatValue } from './format-value.ts'

/** Milliseconds, or a string such as `'500ms'`, `'10m'`, `'1h 30m'` or `'30d'`. */
export type Duration = number | string

const termPattern = /\d+(?:\.\d+)? ?[a-z]+/gi

/** Whole milliseconds. A string needs its unit, since `'30'` could also mean seconds. */
export function toMs(duration: unknown, label: string): number {
  const value = typeof duration === 'string' ? sumTerms(duration) : duration
  if (typeof value === 'number' && value >= 0 && value <= Number.MAX_SAFE_INTEGER) return Math.ceil(value)
  throw new TxyardError(
    'invalid_request',
    `${label} must be a duration (milliseconds, or a string such as '500ms', '10m' or '30d'), not ${formatValue(duration)}`,
  )
}

function sumTerms(text: string): number {
  const terms = text.length <= 64 ? text.match(termPattern) : null
  // A capital M is ambiguous: month or minute.
  if (!terms || text.replace(termPattern, '').trim() !== '' || /M(?![a-zA-Z])/.test(text)) return NaN
  return Math.round(terms.reduce((sum, each) => sum + ms(each as StringValue), 0))
}

const maxTimeMs = Date.UTC(10_000, 0) - 1

/** Milliseconds since the epoch. A string needs its zone, since the function's own zone is rarely the intended one. */
export function toTime(time: unknown, label: string): number {
  if (typeof time === 'number' && time >= 1e9 && time < 1e11) {
    throw new TxyardError('invalid_request', `${label} is ${time}, which looks like seconds; give milliseconds`)
  }
  const value = time instanceof Date ? time.getTime() : typeof time === 'string' ? parseIsoTime(time) : time
  if (typeof value === 'number' && Math.abs(value) <= maxTimeMs) return Math.ceil(value)
  throw new TxyardError(
    'invalid_request',
    `${label} must be an ISO 8601 time with its zone, such as 2027-01-31T09:00:00Z, or milliseconds since the epoch, ` +
      `not ${time instanceof Date ? 'an invalid date' : formatValue(time)}`,
  )
}

function parseIsoTime(text: string): number {
  try {
    // Ruby and Git write a space before the offset.
    return Temporal.Instant.from(text.trim().replace(/(?<=:\d\d(?:\.\d{1,9})?) (?=[z+-])/i, '')).epochMilliseconds
  } catch {
    return NaN
  }
}
