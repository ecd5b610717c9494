import * as z from 'zod/mini'
import { limits } from '../../model/limits.ts'
import type { SkipRequest } from '../../model/requests.ts'
import { parse, strictObject, text } from './schema.ts'

export const skipBody = strictObject('The body', {
  note: text('note', limits.noteCharacters, 'How the step was completed manually. It becomes the note of that step.'),
  output: z.optional(z.unknown().check(z.describe("The step's output. Without it, the input passes through."))),
})

export function parseSkip(body: unknown): SkipRequest {
  return parse(skipBody, body)
}
