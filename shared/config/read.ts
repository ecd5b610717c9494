import { TxyardError } from '../model/errors.ts'
import { formatValue } from '../model/format-value.ts'
import type { Env } from './variables.ts'

/** An empty variable is treated as unset: templates and env files write one for a missing value. */
export function readOptional(env: Env, name: string): string | undefined {
  return env[name]?.trim() || undefined
}

export function readRequired(env: Env, name: string): string {
  const value = readOptional(env, name)
  if (value !== undefined) return value
  throw new TxyardError('misconfigured', `${name} is not set. Locally, load the dev.env that \`txyard dev\` writes`)
}

export function readInteger(env: Env, name: string, range: { min: number; max: number; fallback: number }): number {
  const text = readOptional(env, name)
  if (text === undefined) return range.fallback
  if (/^\d+$/.test(text) && Number(text) >= range.min && Number(text) <= range.max) return Number(text)
  throw createVariableError(name, `a whole number from ${range.min} to ${range.max}`, text)
}

export function readChoice<Choice extends string>(
  env: Env,
  name: string,
  choices: readonly Choice[],
): Choice | undefined {
  const text = readOptional(env, name)
  if (text === undefined) return undefined
  const choice = choices.find((each) => each === text.toLowerCase())
  if (choice === undefined) throw createVariableError(name, `one of ${choices.join(', ')}`, text)
  return choice
}

export function readBoolean(env: Env, name: string): boolean {
  return readChoice(env, name, ['true', 'false']) === 'true'
}

export function readList(env: Env, name: string): string[] {
  return (env[name] ?? '').split(',').flatMap((item) => item.trim() || [])
}

/** The error omits the value, since a URL may contain a password. */
export function readUrl(env: Env, name: string, schemes: readonly string[]): URL {
  const parsed = URL.parse(readRequired(env, name))
  if (parsed && schemes.includes(parsed.protocol.slice(0, -1))) return parsed
  const prefixes = schemes.map((scheme) => `${scheme}://`).join(' or ')
  throw new TxyardError('misconfigured', `${name} must be a URL that starts with ${prefixes}`)
}

function createVariableError(name: string, expected: string, text: string): TxyardError {
  return new TxyardError('misconfigured', `${name} must be ${expected}, not ${formatValue(text)}`)
}
