import { limits } from '../../model/limits.ts'
import { parse, strictObject, text } from './schema.ts'

export const abortBody = strictObject('The body', {
  note: text(
    'note',
    limits.noteCharacters,
    'How the transaction was resolved. The owner sees this as the completion note.',
  ),
})

export function parseAbort(body: unknown): { note: string } {
  return parse(abortBody, body)
}
