// Validates a switch value or an event against the schema that its pipeline lists.
import type { StandardSchemaV1 } from '@standard-schema/spec'
import type { core } from 'zod'
import { applySchema } from '../definition/check-input.ts'
import type { MessageKind } from '../definition/define-message.ts'
import { listMessageDefinitions } from '../definition/check-app.ts'
import { TxyardError } from '../model/errors.ts'
import { parseJson } from '../model/json.ts'
import type { Caller } from '../model/requests.ts'
import type { Absence } from '../redis/scripts/transactions.ts'
import type { Unvalidated } from '../redis/scripts/switches.ts'
import type { Engine } from './engine.ts'
import { runWithRestore } from './restore.ts'

export interface OutsideWrite {
  kind: MessageKind
  name: string
  /** JSON. */
  text: string
}

const installedSchemas = new Map<string, StandardSchemaV1>()

/** Without the app, it is the JSON Schema that the install stored, which lacks any check that is written as code. */
async function findSchema(
  engine: Engine,
  { kind, name }: OutsideWrite,
  { transactionType, jsonSchema }: Unvalidated,
): Promise<StandardSchemaV1> {
  const definitions = engine.options.app ? listMessageDefinitions(await engine.app(), transactionType) : []
  const definition = definitions.find((each) => each.kind === kind && each.name === name)
  if (definition) return definition.schema
  if (!jsonSchema) {
    throw new TxyardError(
      'misconfigured',
      `The schema of the ${kind} "${name}" has no JSON Schema; give connect() the app`,
    )
  }
  const { fromJSONSchema } = await import('./json-schema.ts')
  return installedSchemas.getOrInsertComputed(jsonSchema, () =>
    fromJSONSchema(JSON.parse(jsonSchema) as core.JSONSchema.JSONSchema),
  )
}

/** Runs a write's script. If that reports a schema, the value is validated and the script is run again. */
export async function runValidatedWrite<Result extends { status: string }>(
  engine: Engine,
  txId: string,
  caller: Caller,
  write: OutsideWrite,
  runScript: (isValidated: boolean) => Promise<Result | Unvalidated | Absence>,
): Promise<Result> {
  const result = await runWithRestore(engine, txId, caller, () => runScript(false))
  if (result.status !== 'unvalidated') return result as Result
  const schema = await findSchema(engine, write, result as Unvalidated)
  await applySchema(schema, parseJson(write.text), `The value does not fit the ${write.kind} "${write.name}"`, 'value')
  return (await runWithRestore(engine, txId, caller, () => runScript(true))) as Result
}
