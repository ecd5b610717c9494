// The only module that encodes and decodes payloads. `txyard/client` and the console run it in browsers.
import { configure } from 'safe-stable-stringify'
import { InvalidValueError, LimitError, TxyardError } from './errors.ts'
import { isBigInteger, isExactDouble, parseBigInteger } from './json-number.ts'
import { describeValueAt } from './json-path.ts'
import { hasNumberLiteral, isDeeperThan } from './json-text.ts'
import { createDepthError, isPlainValue, normalizeValue } from './json-value.ts'
import { limits } from './limits.ts'

/** Undefined in a browser without `JSON.parse` source text access. */
type ReviverContext = { source?: string } | undefined

const stringifySorted = configure({ bigint: true, deterministic: true, circularValue: TypeError })

// Pre-checks that keep most texts away from a reviver. V8 skips ahead over a repeated class, but not over `{16}`.
/** 2^53 has 16 digits. */
const bigIntegerHint = new RegExp('\\d'.repeat(16))
/** A double represents every decimal with up to 15 digits and an exponent of up to 2 digits. */
const longNumberHint = new RegExp('[\\d.]'.repeat(16))
const longExponentHint = /\d[eE][+-]?\d\d\d/

/** Allows for the request or reply that wraps a value, whose receiver applies the exact limit. */
const maxMessageDepth = 2 * limits.valueDepth

/** Decodes text that this module encoded. As `JSON.parse`, but an integer beyond 2^53 becomes a bigint. */
export function parseJson(text: string): unknown {
  return bigIntegerHint.test(text) && hasNumberLiteral(text, isBigInteger)
    ? JSON.parse(text, reviveBigInteger)
    : JSON.parse(text)
}

/**
 * Decodes a caller's text, which may start with a byte-order mark. `envelopeDepth` is the number of levels around the
 * values that the depth limit applies to: 1 for `{ "data": ... }`.
 *
 * @throws InvalidValueError naming `label` and the path of a number that a double would round.
 */
export function parseUntrustedJson(input: string, label: string, envelopeDepth = 0): unknown {
  const { text, value } = parseExternalText(input, label, envelopeDepth)
  if (!hasNonDoubleLiteral(text)) return value

  // A reviver visits children first, so the path of the first inexact number is collected on the way to the root.
  const path: (string | number)[] = []
  let container: object | undefined
  const revived: unknown = JSON.parse(text, function (this: object, key, member: unknown, context: ReviverContext) {
    if (container ? member === container : isInexactNumber(member, context)) {
      // oxlint-disable-next-line typescript/no-this-alias -- a reviver receives its container only as `this`
      container = this
      path.unshift(Array.isArray(this) ? Number(key) : key)
    }
    return reviveBigInteger(key, member, context)
  })
  if (!container) return revived
  const problem = describeValueAt(label, 'a number that a double cannot represent exactly', path.slice(1))
  throw new InvalidValueError(`${problem}; send it as a string`)
}

/** As `parseUntrustedJson`, but a number that a double would round becomes its source text: a provider cannot resend. */
export function parseProviderJson(input: string, label: string): unknown {
  const { text, value } = parseExternalText(input, label, 0)
  if (!hasNonDoubleLiteral(text)) return value
  return JSON.parse(text, (key, member: unknown, context: ReviverContext) =>
    isInexactNumber(member, context) ? context!.source : reviveBigInteger(key, member, context),
  )
}

/** Checks the depth and syntax of `input`. The numbers in `value` may be rounded. */
function parseExternalText(input: string, label: string, envelopeDepth: number): { text: string; value: unknown } {
  const text = input.startsWith('\uFEFF') ? input.slice(1) : input
  if (isDeeperThan(text, limits.valueDepth + envelopeDepth)) throw createDepthError(label)
  try {
    return { text, value: JSON.parse(text) }
  } catch (error) {
    // The parser's own message quotes the text, which must not reach a log.
    const position = /position (\d+)/.exec(String(error))?.[1]
    throw new TxyardError('invalid_request', `${label} is not valid JSON${position ? ` at position ${position}` : ''}`)
  }
}

function hasNonDoubleLiteral(text: string): boolean {
  return (
    (longNumberHint.test(text) || longExponentHint.test(text)) &&
    hasNumberLiteral(text, (literal) => isBigInteger(literal) || !isExactDouble(literal))
  )
}

/** Throws in a browser without `JSON.parse` source text access, where the number would be rounded. */
function getSourceText(context: ReviverContext): string {
  if (context?.source === undefined) throw new TypeError('JSON.parse gives no source text in this runtime; update it')
  return context.source
}

function isInexactNumber(value: unknown, context: ReviverContext): boolean {
  if (typeof value !== 'number') return false
  const literal = getSourceText(context)
  return !isBigInteger(literal) && !isExactDouble(literal)
}

function reviveBigInteger(_key: string, value: unknown, context: ReviverContext): unknown {
  if (typeof value !== 'number') return value
  const literal = getSourceText(context)
  return isBigInteger(literal) ? parseBigInteger(literal) : value
}

/**
 * As `JSON.stringify`, but a bigint keeps its digits and undefined is `null`. No character is below U+0020.
 * Pass `label` for a value from application code: it is then validated as in `encodeValue`, apart from its size.
 */
export function toJson(value: unknown, label?: string): string {
  if (label !== undefined) return stringifyValidated(value, label, maxMessageDepth)
  // Apps often define BigInt.prototype.toJSON, with which the native encoder would turn a bigint into a string.
  if (!('toJSON' in BigInt.prototype)) {
    try {
      return JSON.stringify(value) ?? 'null'
    } catch {
      // `value` contains a bigint, or has a fault that the next call throws for too.
    }
  }
  return JSON.stringify(value, replaceBigInt) ?? 'null'
}

function replaceBigInt(this: Record<string, unknown>, key: string, value: unknown): unknown {
  const original = typeof this[key] === 'bigint' ? this[key] : value
  return typeof original === 'bigint' ? JSON.rawJSON(String(original)) : value
}

/** Encodes a decoded `value` with sorted keys, so that equal values give equal text. Stored digests depend on it. */
export function toCanonicalJson(value: unknown): string {
  return stringifySorted(value) ?? 'null'
}

/**
 * Encodes a payload for storage. `label` names it in errors.
 *
 * @throws InvalidValueError with the path of a value that JSON would corrupt, such as NaN, a Map or a cycle.
 * @throws LimitError if the value is nested too deep, or its JSON exceeds `maxBytes`.
 */
export function encodeValue(value: unknown, label: string, maxBytes: number = limits.valueBytes): string {
  const text = stringifyValidated(value, label, limits.valueDepth)
  // A UTF-16 unit takes at most three bytes, so most values need no counting.
  if (text.length * 3 > maxBytes) {
    const byteCount = Buffer.byteLength(text)
    if (byteCount > maxBytes) {
      throw new LimitError(`${label} is ${byteCount} bytes of JSON; the limit is ${formatBytes(maxBytes)}`, 'too_large')
    }
  }
  return text
}

function stringifyValidated(value: unknown, label: string, maxDepth: number): string {
  try {
    if (isPlainValue(value, maxDepth)) return JSON.stringify(value) ?? 'null'
  } catch {
    // A getter threw, or the text is too long for a string. The code below reports either.
  }
  const normalized = normalizeValue(value, label, maxDepth)
  try {
    return JSON.stringify(normalized) ?? 'null'
  } catch {
    throw new LimitError(`${label} is too large to encode as JSON`, 'too_large')
  }
}

/** Formats a limit as the docs write it, such as `1 MiB`. */
export function formatBytes(byteCount: number): string {
  if (byteCount % 2 ** 20 === 0) return `${byteCount / 2 ** 20} MiB`
  return byteCount % 2 ** 10 === 0 ? `${byteCount / 2 ** 10} KiB` : `${byteCount} bytes`
}
