import * as z from 'zod/mini'
import type { StartRequest } from '../../model/requests.ts'
import { limits } from '../../model/limits.ts'
import { checkOwner } from '../../model/names.ts'
import { boolean, id, oneOf, ownerName, parse, query, strictObject, text, time } from './schema.ts'

const metadataFields = strictObject('metadata', {
  externalId: z.nullish(id('metadata.externalId', 'Your own id. Repeating a start with it starts nothing new.')),
  webhook: z.nullish(text('metadata.webhook', 2048, 'The URL that the result is posted to.')),
  progressReports: z.nullish(boolean('metadata.progressReports', 'Also post progress reports to the webhook.')),
  poll: z.nullish(oneOf('metadata.poll', ['short', 'long'], '`long` waits up to 15 seconds for the result.')),
  startAt: z.nullish(time('metadata.startAt', 'When the first step may run.')),
})

export const startBody = strictObject('The body', {
  transactionType: text('transactionType', 256, 'The name of a pipeline.'),
  data: z.optional(z.unknown().check(z.describe('The input of the first step: up to 1 MiB of JSON.'))),
  metadata: z.nullish(metadataFields),
})

/** For the OpenAPI document. A batch is parsed item by item, so that each has its own error. */
export const batchBody = z.strictObject({ transactions: z.array(startBody).check(z.maxLength(limits.batchStarts)) })

const batchEnvelope = strictObject('The body', { transactions: z.optional(z.unknown()) })

export function parseBatchItems(body: unknown): unknown {
  return parse(batchEnvelope, body).transactions
}

export const startQuery = query({
  owner: z.optional(ownerName('Under `txyard dev` only, lets an operator key start a transaction for this owner.')),
})

export function parseStart(body: unknown, owner: string): { request: StartRequest; poll: 'short' | 'long' } {
  const { transactionType, data = {}, metadata } = parse(startBody, body)
  return {
    request: {
      owner: checkOwner(owner, 'owner'),
      transactionType,
      data,
      externalId: metadata?.externalId ?? undefined,
      webhook: metadata?.webhook?.trim(),
      progressReports: metadata?.progressReports ?? undefined,
      startAt: metadata?.startAt ?? undefined,
    },
    poll: metadata?.poll ?? 'short',
  }
}

/** A start that names its own `owner`, and cannot wait for its result. */
export function parseOwnedStart(item: unknown): StartRequest {
  const { owner, ...body } = Object(item) as { owner: string }
  return parseStart(typeof item === 'object' && item !== null ? body : item, owner).request
}
