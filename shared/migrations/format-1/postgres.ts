import { hash } from 'node:crypto'
import { type Fields, separator, unpackFields } from '../../model/fields.ts'
import { sources } from './sources.generated.ts'

/** Upgrades the tables if they have format 1. It runs inside the migration script. */
export const upgradeTablesSql = sources.tables

const eventIdPrefix = 'switchEvent:'
const renamedFields = new Map([
  ['webhook_lapses', 'webhook_expiryCount'],
  ['hook_lapses', 'hook_expiryCount'],
])

/** Converts the `record` column of a row of format 1. redis.lua does the same for a hash. */
export function readStoredRecord(text: string, hasSummary: boolean): Fields {
  // A record without a summary ends with a separator and padding.
  const stored = unpackFields(hasSummary ? text : text.slice(0, text.lastIndexOf(separator)))
  const fields: Fields = new Map()
  for (const [name, value] of stored) {
    if (name.startsWith(eventIdPrefix)) {
      const digest = hash('sha1', name.slice(eventIdPrefix.length))
      const bucket = `switchEvents:${digest.slice(0, 2)}`
      fields.set(bucket, `${fields.get(bucket) ?? ''}${digest.slice(2, 20)},`)
    } else {
      fields.set(
        renamedFields.get(name) ?? name,
        name === 'stateJSON' ? value.replace(',"gate":', ',"throttle":') : value,
      )
    }
  }
  return fields
}
