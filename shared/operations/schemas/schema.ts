import * as z from 'zod/mini'
import { LimitError, TxyardError } from '../../model/errors.ts'
import { limits } from '../../model/limits.ts'
import { toTime } from '../../model/duration.ts'
import { checkOwner, toId } from '../../model/names.ts'
import { formatValue } from '../../model/format-value.ts'

export type Field<Value> = z.ZodMiniType<Value>

/** Creates a field that `parseValue` validates and converts. `jsonSchema` describes it in the OpenAPI document. */
export function field<Value>(parseValue: (value: unknown) => Value, jsonSchema: Record<string, unknown>): Field<Value> {
  const transform = z.transform((input, { issues }) => {
    try {
      return parseValue(input)
    } catch (error) {
      issues.push({ code: 'custom', input, params: { error } })
      // oxlint-disable-next-line typescript/no-unsafe-never -- zod discards the result of a transform that adds an issue
      return z.NEVER
    }
  })
  return z.pipe(z.unknown().check(z.meta(jsonSchema)), transform)
}

export function refuse(label: string, expected: string, value: unknown): never {
  const actual = value === undefined ? 'but it is missing' : `not ${formatValue(value)}`
  throw new TxyardError('invalid_request', `${label} must be ${expected}, ${actual}`)
}

export function text(label: string, maxLength: number, description: string): Field<string> {
  const parseValue = (value: unknown): string => {
    if (typeof value !== 'string' || value.trim() === '') return refuse(label, 'a non-empty string', value)
    if (value.length > maxLength)
      throw new LimitError(`${label} has ${value.length} characters; the limit is ${maxLength} characters`)
    return value
  }
  return field(parseValue, { type: 'string', minLength: 1, maxLength, description })
}

export function oneOf<Choice extends string>(
  label: string,
  choices: readonly Choice[],
  description: string,
): Field<Choice> {
  const parseValue = (value: unknown): Choice =>
    choices.find((choice) => choice === value) ?? refuse(label, `one of ${choices.join(', ')}`, value)
  return field(parseValue, { type: 'string', enum: choices, description })
}

export function boolean(label: string, description: string): Field<boolean> {
  const parseValue = (value: unknown): boolean =>
    typeof value === 'boolean' ? value : refuse(label, 'true or false', value)
  return field(parseValue, { type: 'boolean', description })
}

export function id(label: string, description: string): Field<string> {
  const jsonSchema = { type: ['string', 'integer'], minLength: 1, maxLength: limits.idCharacters, description }
  return field((value) => toId(value, label), jsonSchema)
}

export function ownerName(description: string): Field<string> {
  return field((value) => checkOwner(value, 'owner'), { type: 'string', description })
}

/** Converts a string of digits to a number, because query strings and forms contain only text. */
export function coerceNumber(value: unknown): unknown {
  return typeof value === 'string' && /^\d{1,16}(\.\d+)?$/.test(value) ? Number(value) : value
}

export function number(
  label: string,
  range: { type: 'integer' | 'number'; minimum: number; maximum: number },
  description: string,
): Field<number> {
  const expected = `${range.type === 'integer' ? 'an integer' : 'a number'} from ${range.minimum} to ${range.maximum}`
  const parseValue = (input: unknown): number => {
    const value = coerceNumber(input)
    if (typeof value !== 'number' || !(value >= range.minimum)) return refuse(label, expected, input)
    if (value > range.maximum) throw new LimitError(`${label} is ${value}; the limit is ${range.maximum}`)
    return range.type === 'number' || Number.isInteger(value) ? value : refuse(label, expected, input)
  }
  return field(parseValue, { ...range, description })
}

export function time(label: string, description: string): Field<number> {
  // An unescaped + in a UTC offset is decoded as a space in a query string.
  const restorePlusSign = (value: unknown): unknown =>
    typeof value === 'string' ? value.replace(/(T\d\d:[\d:.]{2,15}) (\d\d:?\d\d)$/, '$1+$2') : value
  return field((value) => toTime(coerceNumber(restorePlusSign(value)), label), {
    type: ['string', 'integer'],
    description: `${description} ISO 8601 with a zone, or milliseconds since the epoch.`,
  })
}

/** Creates an object schema that rejects unknown keys by name. `keyNoun` is the error's term for a key. */
export function strictObject<Shape extends z.core.$ZodShape>(
  label: string,
  shape: Shape,
  keyNoun = 'field',
): z.ZodMiniObject<Shape, z.core.$strict> {
  const allowedKeys = Object.keys(shape)
  return z.strictObject(shape, {
    error(issue) {
      if (issue.code !== 'unrecognized_keys') return `${label} must be a JSON object, not ${formatValue(issue.input)}`
      const unknownKeys = issue.keys.slice(0, 5).map(formatValue).join(', ')
      return `${label} has an unknown ${keyNoun}: ${unknownKeys}. Allowed ${keyNoun}s: ${allowedKeys.join(', ') || 'none'}`
    },
  })
}

export function query<Shape extends z.core.$ZodShape>(shape: Shape): z.ZodMiniObject<Shape, z.core.$strict> {
  return strictObject('The query', shape, 'parameter')
}

export function parse<Value>(schema: z.ZodMiniType<Value>, input: unknown): Value {
  const result = schema.safeParse(input)
  if (result.success) return result.data
  const { issues } = result.error
  // A misspelled key also causes a missing-field issue; report the misspelling.
  const issue = issues.findLast(({ code }) => code === 'unrecognized_keys') ?? issues[0]
  if (issue?.code === 'custom') throw issue.params?.error
  const missing = issue?.code === 'invalid_type' && issue.expected === 'nonoptional'
  throw new TxyardError('invalid_request', missing ? `${issue.path.join('.')} is required` : String(issue?.message))
}

export const noQuery = /* @__PURE__ */ query({})
export const noBody = /* @__PURE__ */ z.nullable(strictObject('The body', {}))
