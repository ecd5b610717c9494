import { TxyardError } from './errors.ts'
import { formatValue } from './format-value.ts'
import { computeDigest } from './ids.ts'
import { readPath } from './json-path.ts'

export interface Mutex {
  readonly name: string
  /** A dotted path in the input. */
  readonly by: string
}

/** The digest of the value at the path `by`. An integer equals its digits, and a string its Unicode NFC form. */
export function computeMutexDigest(transactionType: string, by: string, input: unknown): string {
  const value = readPath(input, by)
  if ((typeof value === 'string' && value !== '') || typeof value === 'bigint' || Number.isSafeInteger(value)) {
    return computeDigest(String(value).normalize())
  }
  throw new TxyardError(
    'invalid_input',
    `The mutex of "${transactionType}" needs a string or an integer at data.${by}, not ${formatValue(value)}`,
  )
}

/** As lua/transactions/start.lua builds it. */
export function getMutexKey(transactionType: string, { name, by }: Mutex, owner: string, input: unknown): string {
  return `mutex=${name} ${owner} ${computeMutexDigest(transactionType, by, input)}`
}

/** The keys in one of the fields `mutexes`, `ancestorMutexes` and `permits`. */
export function splitPermitKeys(text: string | undefined): string[] {
  return text?.split('|').filter(Boolean) ?? []
}
