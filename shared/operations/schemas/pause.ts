import * as z from 'zod/mini'
import { TxyardError } from '../../model/errors.ts'
import type { PauseTarget } from '../../model/requests.ts'
import { parse, strictObject, text } from './schema.ts'

export const pauseBody = strictObject('The body', {
  transactionType: z.optional(text('transactionType', 128, 'The name of a pipeline.')),
  resource: z.optional(text('resource', 128, 'The name of a resource.')),
})

export function parsePauseTarget(body: unknown): PauseTarget {
  const { transactionType, resource } = parse(pauseBody, body)
  if ((transactionType === undefined) === (resource === undefined)) {
    throw new TxyardError('invalid_request', 'Give exactly one of transactionType and resource')
  }
  return resource === undefined ? { transactionType: transactionType! } : { resource }
}
