import type { StandardSchemaV1 } from '@standard-schema/spec'
import { DefinitionError } from '../model/errors.ts'
import { toMs } from '../model/duration.ts'
import { formatValue } from '../model/format-value.ts'

export interface NameRule {
  pattern: RegExp
  description: string
}

export const nameRules = {
  pipeline: { pattern: /^[\w./-]{1,128}$/, description: '1 to 128 of A-Z a-z 0-9 . _ - /' },
  stepType: { pattern: /^[\w./:-]{1,128}$/, description: '1 to 128 of A-Z a-z 0-9 . _ - / :' },
  /** Node groups and webhooks: each becomes part of a Lambda's name, a URL and a Redis key. */
  lambda: {
    pattern: /^[A-Za-z0-9][\w-]{0,31}$/,
    description: '1 to 32 of A-Z a-z 0-9 _ -, starting with a letter or digit',
  },
  header: { pattern: /^[\w-]+$/, description: 'the name of an HTTP header' },
  path: { pattern: /^[^.\p{Cc}]+(\.[^.\p{Cc}]+)*$/u, description: "a dotted path in the input, such as 'account.id'" },
  cron: { pattern: /^[^:]+$/, description: "a cron expression, such as '30 2 * * *'" },
  timeZone: { pattern: /^[A-Za-z][\w/+-]*$/, description: "an IANA time zone, such as 'Europe/Berlin' or 'UTC'" },
  field: { pattern: /^.+$/s, description: "the name of a field of the step's input" },
} satisfies Record<string, NameRule>

export interface DurationRange {
  min: number
  max: number
  description: string
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/** Reads one object of an app's definition. An invalid option throws a DefinitionError that names its location. */
export class Options {
  readonly location: string
  readonly #values: Record<string, unknown>

  /** Without `allowedKeys`, any option is allowed. */
  constructor(location: string, values: unknown, allowedKeys?: readonly string[]) {
    this.location = location
    if (!isRecord(values)) this.throwError(`expected an object, not ${formatValue(values)}`)
    this.#values = values
    const unknownKey = allowedKeys && Object.keys(values).find((key) => !allowedKeys.includes(key))
    if (unknownKey !== undefined)
      this.throwError(`unknown option ${formatValue(unknownKey)}; the options are ${allowedKeys?.join(', ')}`)
  }

  /** For a definition that names itself in the option `nameKey`. */
  static createNamed(kind: string, values: unknown, nameKey: string, allowedKeys: readonly string[]): Options {
    const name = isRecord(values) ? values[nameKey] : undefined
    return new Options(
      typeof name === 'string' ? `${kind} ${formatValue(name)}` : `A ${kind.toLowerCase()}`,
      values,
      allowedKeys,
    )
  }

  throwError(problem: string): never {
    throw new DefinitionError(`${this.location}: ${problem}`)
  }

  throwExpected(key: string, expectation: string): never {
    if (!this.has(key)) this.throwError(`${key} is required, and must be ${expectation}`)
    this.throwError(`${key} must be ${expectation}, not ${formatValue(this.get(key))}`)
  }

  /** Runs a check that requests share with definitions, and rethrows its error as a DefinitionError. */
  runCheck<Value>(read: () => Value): Value {
    try {
      return read()
    } catch (error) {
      this.throwError((error as Error).message)
    }
  }

  has(key: string): boolean {
    return this.#values[key] !== undefined
  }

  get(key: string): unknown {
    return this.#values[key]
  }

  readNested(key: string, allowedKeys: readonly string[]): Options {
    return new Options(`${this.location}, ${key}`, this.has(key) ? this.get(key) : {}, allowedKeys)
  }

  readName(key: string, rule: NameRule): string {
    const value = this.get(key)
    return typeof value === 'string' && rule.pattern.test(value) ? value : this.throwExpected(key, rule.description)
  }

  /** The optional `description`, ready to spread. */
  readDescription(): { description?: string } {
    const description = this.get('description')
    if (description === undefined) return {}
    return typeof description === 'string' ? { description } : this.throwExpected('description', 'a string')
  }

  readBoolean(key: string): boolean {
    const value = this.get(key) ?? false
    return typeof value === 'boolean' ? value : this.throwExpected(key, 'true or false')
  }

  readCount(key: string): number | undefined {
    const value = this.get(key)
    if (value === undefined || (Number.isSafeInteger(value) && (value as number) >= 1))
      return value as number | undefined
    return this.throwExpected(key, 'a whole number of at least 1')
  }

  readDuration(key: string, range: DurationRange, value = this.get(key)): number | undefined {
    if (value === undefined) return undefined
    const ms = this.runCheck(() => toMs(value, key))
    if (ms < range.min || ms > range.max)
      this.throwError(`${key} must be ${range.description}, not ${formatValue(value)}`)
    return ms
  }

  readChoice<const Choice extends string>(key: string, choices: readonly Choice[], fallback?: Choice): Choice {
    const value = this.get(key) ?? fallback
    return choices.find((choice) => choice === value) ?? this.throwExpected(key, `'${choices.join("' or '")}'`)
  }

  readList(key: string): readonly unknown[] {
    const value = this.get(key) ?? []
    return Array.isArray(value) ? Array.from(value) : this.throwExpected(key, 'a list')
  }

  readSchema(key: string): StandardSchemaV1 {
    const schema = this.get(key) as Partial<StandardSchemaV1> | null | undefined
    if (typeof schema?.['~standard']?.validate === 'function') return schema as StandardSchemaV1
    return this.throwExpected(key, 'a Standard Schema, such as z.object({ ... })')
  }

  /** A list of objects that the define function of `kind` created. */
  readDefinitions<Definition extends { kind: DefinitionKind }>(key: string, kind: Definition['kind']): Definition[] {
    return this.readList(key).map((each, index) => this.checkDefinition<Definition>(each, kind, `${key}[${index}]`))
  }

  checkDefinition<Definition extends { kind: DefinitionKind }>(
    value: unknown,
    kind: Definition['kind'],
    label: string,
  ): Definition {
    if (isDefinition<Definition>(value, kind)) return value
    const factoryName = `define${kind[0]!.toUpperCase()}${kind.slice(1)}`
    return this.throwError(`${label} must come from ${factoryName}(), but it is ${formatValue(value)}`)
  }

  readCallback<Callback>(key: string): Callback {
    const value = this.get(key)
    return typeof value === 'function' ? (value.bind(this.#values) as Callback) : this.throwExpected(key, 'a function')
  }

  readOptionalCallback<Callback>(key: string): Callback | undefined {
    return this.has(key) ? this.readCallback<Callback>(key) : undefined
  }
}

/** Identifies the define function that created an object. It is plain data, so it works across copies of this package. */
export type DefinitionKind = 'step' | 'pipeline' | 'webhook' | 'switch' | 'event' | 'resource' | 'schedule'

export function isDefinition<Definition extends { kind: DefinitionKind }>(
  value: unknown,
  kind: Definition['kind'],
): value is Definition {
  return isRecord(value) && value.kind === kind && !('stepType' in value)
}
