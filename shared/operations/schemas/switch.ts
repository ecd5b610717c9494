import * as z from 'zod/mini'
import type { SwitchWrite } from '../../model/requests.ts'
import { checkSwitchName } from '../../model/names.ts'
import { field, id, coerceNumber, parse, refuse, strictObject } from './schema.ts'

/** Rejects unsafe integers: two versions that round to one double would let an older event overwrite a newer one. */
function parseVersion(input: unknown): number {
  const value = coerceNumber(input)
  if (typeof value === 'number' && Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value
  return refuse('version', 'a number below 2^53', input)
}

export const switchBody = strictObject('The body', {
  value: field((value) => value, { description: 'Up to 256 KiB of JSON. `null` deletes the switch.' }),
  eventId: z.nullish(id('eventId', 'The write is ignored if this switch has seen this id.')),
  version: z.nullish(
    field(parseVersion, {
      type: 'number',
      description: 'The write is ignored if this switch has seen a higher one.',
    }),
  ),
})

export function parseSwitchWrite(name: unknown, body: unknown): SwitchWrite {
  const { value, eventId, version } = parse(switchBody, body)
  if (value === undefined) refuse('value', 'a JSON value, or null to delete the switch', value)
  return { name: checkSwitchName(name), value, eventId: eventId ?? undefined, version: version ?? undefined }
}
