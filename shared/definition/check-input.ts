import type { StandardSchemaV1 } from '@standard-schema/spec'
import { TxyardError } from '../model/errors.ts'
import type { Pipeline } from './app.ts'

const maxIssueCount = 5
const maxIssueCharacters = 300

/** The value as `schema` gives it, with its defaults and transforms applied. `rootName` begins the path of each issue. */
export async function applySchema(
  schema: StandardSchemaV1,
  value: unknown,
  problem: string,
  rootName: string,
): Promise<unknown> {
  const result = await schema['~standard'].validate(value)
  if (!result.issues) return result.value

  const descriptions = result.issues.slice(0, maxIssueCount).map((issue) => rootName + describeIssue(issue))
  if (result.issues.length > maxIssueCount) descriptions.push(`and ${result.issues.length - maxIssueCount} more`)
  throw new TxyardError('invalid_input', `${problem}: ${descriptions.join('; ')}`)
}

export async function checkInput({ name, input }: Pick<Pipeline, 'name' | 'input'>, value: unknown): Promise<unknown> {
  return input ? applySchema(input, value, `The data does not fit the input of "${name}"`, 'data') : value
}

function describeIssue({ path = [], message }: StandardSchemaV1.Issue): string {
  const field = Array.from(path, (segment) => {
    const key = typeof segment === 'object' ? segment.key : segment
    return typeof key === 'number' ? `[${key}]` : `.${String(key)}`
  })
  return `${field.join('').slice(0, maxIssueCharacters)}: ${message.slice(0, maxIssueCharacters)}`
}
