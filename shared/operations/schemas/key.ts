import * as z from 'zod/mini'
import { TxyardError } from '../../model/errors.ts'
import { boolean, id, ownerName, parse, strictObject } from './schema.ts'

export const keyBody = strictObject('The body', {
  owner: z.nullish(ownerName('Creates a client key for this owner.')),
  operator: z.nullish(boolean('operator', '`true` creates an operator key, which can access every owner.')),
  name: z.nullish(id('name', "The key's purpose. A transaction's history records an operator key by this name.")),
})

/** A null `owner` denotes an operator key. It requires `operator: true`, so that an omitted field grants nothing. */
export function parseNewKey(body: unknown): { owner: string | null; name: string } {
  const { owner = null, operator, name } = parse(keyBody, body)
  if ((owner === null) !== (operator === true)) {
    throw new TxyardError('invalid_request', 'A key requires either "owner" or "operator": true, and not both')
  }
  return { owner, name: name ?? owner ?? 'operator' }
}
