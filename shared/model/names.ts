import { LimitError, TxyardError } from './errors.ts'
import { limits } from './limits.ts'
import { formatValue } from './format-value.ts'

const maxNameCharacters = 128

function checkName(name: unknown, label: string, pattern: RegExp, alphabet: string): string {
  if (typeof name === 'string' && name.length <= maxNameCharacters && pattern.test(name)) return name
  const message = `${label} must be 1 to ${maxNameCharacters} of ${alphabet}, not ${formatValue(name)}`
  if (typeof name === 'string' && name.length > maxNameCharacters) throw new LimitError(message)
  throw new TxyardError('invalid_request', message)
}

/** The name of a switch or an event, given as a string or as its definition. Anything else is returned unchanged. */
export function unwrapName<Name>(name: Name | { kind: string; name: Name }, kind: 'switch' | 'event'): Name {
  const definition = Object(name) as { kind?: unknown; name: Name }
  return definition.kind === kind ? definition.name : (name as Name)
}

export function checkSwitchName(name: unknown, label = 'A switch name'): string {
  return checkName(unwrapName(name, 'switch'), label, /^[\w.:-]+$/, 'A-Z a-z 0-9 . _ : -')
}

export function checkEventName(name: unknown, label = 'An event name'): string {
  return checkName(unwrapName(name, 'event'), label, /^[\w.:-]+$/, 'A-Z a-z 0-9 . _ : -')
}

export function checkOwner(owner: unknown, label = 'An owner'): string {
  return checkName(owner, label, /^[\w.:@-]+$/, 'A-Z a-z 0-9 . _ : @ -')
}

/** An externalId, a reference, an eventId or the name of a `once`. Characters are counted as code points. */
export function checkId(value: unknown, label: string): string {
  const maxCharacters = limits.idCharacters
  if (typeof value !== 'string' || value === '') {
    throw new TxyardError(
      'invalid_request',
      `${label} must be a string of 1 to ${maxCharacters} characters, not ${formatValue(value)}`,
    )
  }
  if (value.length > maxCharacters && (value.length > 2 * maxCharacters || Array.from(value).length > maxCharacters)) {
    throw new LimitError(`${label} is too long; the limit is ${maxCharacters} characters`)
  }
  if (/[\p{Cc}\p{Cs}]/u.test(value)) {
    throw new TxyardError(
      'invalid_request',
      `${label} must be printable: it has a control character or a lone surrogate`,
    )
  }
  return value
}

/** As `checkId`, but an integer is converted to a string. An unsafe integer, which may have been rounded, is rejected. */
export function toId(value: unknown, label: string): string {
  return checkId(typeof value === 'bigint' || Number.isSafeInteger(value) ? String(value) : value, label)
}
