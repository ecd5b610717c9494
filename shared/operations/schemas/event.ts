import * as z from 'zod/mini'
import { checkEventName } from '../../model/names.ts'
import type { EventWrite } from '../../model/requests.ts'
import { field, id, parse, refuse, strictObject } from './schema.ts'

export const eventBody = strictObject('The body', {
  value: field((value) => value, { description: 'Up to 256 KiB of JSON.' }),
  eventId: z.nullish(id('eventId', 'The event is ignored if this queue has seen this id.')),
})

export function parseEventWrite(name: unknown, body: unknown): EventWrite {
  const { value, eventId } = parse(eventBody, body)
  if (value === undefined) refuse('value', 'a JSON value', value)
  return { name: checkEventName(name), value, eventId: eventId ?? undefined }
}
