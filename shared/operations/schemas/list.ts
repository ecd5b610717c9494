import * as z from 'zod/mini'
import { limits } from '../../model/limits.ts'
import type { ListFilter } from '../../model/requests.ts'
import { statuses } from '../../model/views.ts'
import { id, number, oneOf, ownerName, parse, query, time } from './schema.ts'

export const listQuery = query({
  owner: z.optional(ownerName('Only this owner. A client key is always restricted to its own owner.')),
  status: z.optional(oneOf('status', statuses, 'Only transactions in this status.')),
  transactionType: z.optional(id('transactionType', 'Only runs of this pipeline.')),
  parent: z.optional(id('parent', 'Only the children of this txId.')),
  reference: z.optional(id('reference', 'Only the transaction that added this reference.')),
  externalId: z.optional(id('externalId', 'Only transactions with this externalId.')),
  webhookStatus: z.optional(
    oneOf('webhookStatus', ['pending', 'delivered', 'failed'], 'The delivery status of the result webhook.'),
  ),
  from: z.optional(time('from', 'Started at or after this time.')),
  to: z.optional(time('to', 'Started before this time.')),
  cursor: z.optional(id('cursor', 'The `cursor` of the previous page.')),
  limit: z.prefault(
    number('limit', { type: 'integer', minimum: 1, maximum: limits.listLimit }, 'The maximum page size.'),
    50,
  ),
})

/** Accepts query string values as well as numbers and dates. */
export function parseListFilter(input: unknown = {}): ListFilter {
  return parse(listQuery, input)
}
