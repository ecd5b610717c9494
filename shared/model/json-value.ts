import { InvalidValueError, LimitError } from './errors.ts'
import { isBigInteger, isExactDouble } from './json-number.ts'
import { describeValueAt } from './json-path.ts'
import { limits } from './limits.ts'

/** Built-in types whose content is not in enumerable properties, by `Symbol.toStringTag`, which works across realms. */
const opaqueTypes = new Map([
  ['Map', 'a Map'],
  ['Set', 'a Set'],
  ['WeakMap', 'a WeakMap'],
  ['WeakSet', 'a WeakSet'],
  ['RegExp', 'a RegExp'],
  ['Error', 'an Error'],
])
const boxedTypes = new Set(['Number', 'String', 'Boolean', 'BigInt', 'Symbol'])

export function createDepthError(label: string): LimitError {
  return new LimitError(`${label} is nested too deep; the limit on depth is ${limits.valueDepth}`)
}

/**
 * Whether `value` has only primitives, arrays, object literals and valid dates, nested up to `maxDepth`, so that
 * `JSON.stringify` encodes it correctly. It allocates nothing. False means that `normalizeValue` must decide.
 */
export function isPlainValue(value: unknown, maxDepth: number): boolean {
  if (typeof value === 'string' || typeof value === 'boolean' || value === undefined || value === null) return true
  if (typeof value === 'number') return Number.isFinite(value)
  if (typeof value !== 'object' || maxDepth === 0) return false
  const object = value as Record<string, unknown>
  if (object.toJSON !== undefined) {
    return object.toJSON === Date.prototype.toJSON && value instanceof Date && !Number.isNaN(value.getTime())
  }
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length; index++) if (!isPlainValue(value[index], maxDepth - 1)) return false
    return true
  }
  if (Object.getPrototypeOf(value) !== Object.prototype) return false
  for (const key in object) if (!isPlainValue(object[key], maxDepth - 1)) return false
  return true
}

/**
 * Copies `root` into a value that `JSON.stringify` encodes correctly, with bigints as raw JSON. As in `JSON.stringify`,
 * `toJSON` is called, an instance gives its own enumerable properties, and undefined properties and methods are omitted.
 *
 * @throws InvalidValueError naming `label` and the path of the first value that JSON would corrupt.
 * @throws LimitError if `root` is nested deeper than `maxDepth`.
 */
export function normalizeValue(root: unknown, label: string, maxDepth: number): unknown {
  const path: (string | number)[] = []
  const ancestors = new Set<object>()
  let validationError: Error | undefined

  function rejectValue(description: string): never {
    validationError = new InvalidValueError(`${describeValueAt(label, description, path)}, which JSON cannot represent`)
    throw validationError
  }

  function normalizeNode(original: unknown): unknown {
    const value = unboxPrimitive(applyToJson(original, String(path.at(-1) ?? '')))
    if (value === null && isInvalidDate(original)) rejectValue('an invalid Date')
    if (typeof value === 'bigint') return JSON.rawJSON(String(value))
    if (typeof value === 'number' && !Number.isFinite(value)) rejectValue(String(value))
    if (typeof value === 'symbol') rejectValue('a symbol')
    if (typeof value === 'function') return typeof path.at(-1) === 'string' ? undefined : rejectValue('a function')
    if (typeof value !== 'object' || value === null) return value
    if (JSON.isRawJSON(value)) return isExactRawJson(value.rawJSON) ? value : rejectValue('an inexact raw number')
    return normalizeContainer(original as object, value)
  }

  /** `original` differs from `container` if it has `toJSON`, which may return a new object at each level of a cycle. */
  function normalizeContainer(original: object, container: object): unknown {
    if (ancestors.has(original)) rejectValue('a circular reference')
    const description = describeOpaqueObject(container)
    if (description !== undefined) rejectValue(description)
    if (path.length >= maxDepth) throw (validationError = createDepthError(label))
    ancestors.add(original)
    const copy = Array.isArray(container)
      ? Array.from({ length: container.length }, (_, index) => normalizeProperty(container, index))
      : Object.fromEntries(Object.keys(container).map((key) => [key, normalizeProperty(container, key)]))
    ancestors.delete(original)
    return copy
  }

  function normalizeProperty(container: object, key: string | number): unknown {
    path.push(key)
    const value = normalizeNode(Reflect.get(container, key))
    path.pop()
    return value
  }

  try {
    return normalizeNode(root)
  } catch (cause) {
    if (cause === validationError && validationError) throw validationError
    // The message of `cause` may contain payload data.
    throw new InvalidValueError(describeValueAt(label, 'a value whose getter or toJSON method threw', path), { cause })
  }
}

function getTypeTag(value: object): string {
  return Object.prototype.toString.call(value).slice('[object '.length, -1)
}

/** Ignores `BigInt.prototype.toJSON`, which apps often define, and which would turn a bigint into a string. */
function applyToJson(value: unknown, key: string): unknown {
  if (Object(value) !== value) return value
  const { toJSON } = value as { toJSON?: unknown }
  return typeof toJSON === 'function' ? toJSON.call(value, key) : value
}

function unboxPrimitive(value: unknown): unknown {
  return typeof value === 'object' && value !== null && boxedTypes.has(getTypeTag(value)) ? value.valueOf() : value
}

/** Also true for the invalid dates of Luxon, Day.js and Moment, whose `toJSON` returns null as that of `Date` does. */
function isInvalidDate(value: unknown): boolean {
  return typeof value === 'object' && value !== null && Number.isNaN(value.valueOf?.())
}

function isExactRawJson(text: string): boolean {
  return !/^[-\d]/.test(text) || isBigInteger(text) || isExactDouble(text)
}

/** Describes `object` if `JSON.stringify` would lose its content. */
function describeOpaqueObject(object: object): string | undefined {
  if (Array.isArray(object)) return undefined
  if (typeof (object as { then?: unknown }).then === 'function') return 'a promise'
  const typeTag = getTypeTag(object)
  if (opaqueTypes.has(typeTag)) return opaqueTypes.get(typeTag)
  if (ArrayBuffer.isView(object)) return `an instance of ${typeTag}`
  if (Object.keys(object).length > 0 || !hasClassMembers(object)) return undefined
  return `an instance of ${object.constructor?.name || typeTag} with no enumerable properties`
}

/** Whether `object` inherits methods or accessors other than those of `Object.prototype`, and so may have private state. */
function hasClassMembers(object: object): boolean {
  const prototype = Object.getPrototypeOf(object) as object | null
  if (prototype === null || Object.getPrototypeOf(prototype) === null) return false
  return Reflect.ownKeys(prototype).some((key) => key !== 'constructor') || hasClassMembers(prototype)
}
