import { constants } from './constants.ts'

export const { separator } = constants

/**
 * The best `hash-max-listpack-value` for txyard's Redis. A usual transaction then takes one block of memory, which is
 * smaller and cheaper to work on. Any other value works too.
 */
export const compactValueBytes = 1024

/** A transaction's hash, or part of it. */
export type Fields = Map<string, string>

/** The fields in a list of names and values, from `start` on. */
export function toFields(flat: readonly string[], start = 0): Fields {
  const fields: Fields = new Map()
  for (let index = start; index + 1 < flat.length; index += 2) fields.set(flat[index]!, flat[index + 1]!)
  return fields
}

export function packFields(fields: Fields): string {
  const flat: string[] = []
  fields.forEach((value, name) => flat.push(name, value))
  return flat.join(separator)
}

export function unpackFields(text: string): Fields {
  return toFields(text.split(separator))
}

export function getNumber(fields: Fields, name: string): number | undefined {
  const text = fields.get(name)
  return text === undefined ? undefined : Number(text)
}

const referencePrefix = 'reference:'

/**
 * The references of a transaction. `reference:<reference>` is 'pending' before it is pointed at the transaction, so that
 * it is released even after a crash, and then 'added' or 'refused'.
 */
export function getReferences(fields: Fields): string[] {
  const references: string[] = []
  for (const [name, state] of fields) {
    if (name.startsWith(referencePrefix) && state !== 'refused') references.push(name.slice(referencePrefix.length))
  }
  return references
}
