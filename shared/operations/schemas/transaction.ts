import * as z from 'zod/mini'
import { TxyardError } from '../../model/errors.ts'
import type { WaitOptions } from '../../model/requests.ts'
import { id, number, oneOf, ownerName, query } from './schema.ts'

export const defaultWaitMs = 15_000

const targetParameters = {
  externalId: z.optional(id('externalId', 'With `external` as the id: the externalId to look for.')),
  owner: z.optional(ownerName('With `external` as the id and an operator key: the owner of the externalId.')),
}
const nonNegativeInteger = { type: 'integer', minimum: 0, maximum: Number.MAX_SAFE_INTEGER } as const

/** The query of every route under `/v1/transactions/{id}`. */
export const targetQuery = query(targetParameters)

export const statusQuery = query({
  ...targetParameters,
  poll: z.optional(oneOf('poll', ['short', 'long'], '`long` waits until the transaction is final or stuck.')),
  after: z.optional(
    number('after', nonNegativeInteger, 'A long poll then waits until it is final or `sequenceOfUpdate` exceeds this.'),
  ),
  timeout: z.optional(
    number('timeout', { type: 'number', minimum: 0, maximum: 25 }, 'Seconds that a long poll waits; 15 by default.'),
  ),
})

export const stateQuery = query({
  ...targetParameters,
  flowFrom: z.optional(number('flowFrom', nonNegativeInteger, 'The `flowNext` of the previous page.')),
  payloads: z.optional(
    oneOf('payloads', ['true', 'false'], "With `false`, each flow entry's input and output are null."),
  ),
})

/** Returns the long-poll options of a status request, or undefined for a short poll. */
export function getWaitOptions({ poll, after, timeout }: z.output<typeof statusQuery>): WaitOptions | undefined {
  if (poll === 'long') return { timeoutMs: timeout === undefined ? defaultWaitMs : Math.ceil(timeout * 1000), after }
  if (poll === undefined && (after ?? timeout) !== undefined) {
    throw new TxyardError('invalid_request', 'after and timeout only apply to a long poll; add poll=long')
  }
  return undefined
}
