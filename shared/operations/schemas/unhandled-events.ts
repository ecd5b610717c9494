import * as z from 'zod/mini'
import { limits } from '../../model/limits.ts'
import { type UnhandledEventFilter, unhandledReasons } from '../../model/requests.ts'
import { field, id, number, oneOf, parse, query, refuse } from './schema.ts'

function parseCursor(value: unknown): string {
  if (typeof value === 'string' && /^\d{1,18}$/.test(value)) return value
  return refuse('cursor', 'the cursor of the previous page', value)
}

export const unhandledEventsQuery = query({
  webhook: z.optional(id('webhook', 'Only the events of this webhook.')),
  reason: z.optional(oneOf('reason', unhandledReasons, 'Only the events with this reason.')),
  cursor: z.optional(field(parseCursor, { type: 'string', description: 'The `cursor` of the previous page.' })),
  limit: z.prefault(
    number('limit', { type: 'integer', minimum: 1, maximum: limits.listLimit }, 'The maximum page size.'),
    50,
  ),
})

/** Accepts `limit` as a number or as the text of a query string. */
export function parseUnhandledEventFilter(input: unknown = {}): UnhandledEventFilter {
  return parse(unhandledEventsQuery, input)
}
