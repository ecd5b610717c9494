import type { StepStart } from '../definition/step.ts'
import { TxyardError } from '../model/errors.ts'
import type { Engine } from '../operations/engine.ts'
import { findExternalId } from '../operations/read.ts'
import { parseStart } from '../operations/schemas/start.ts'
import { start } from '../operations/start.ts'
import { getActiveTraceparent } from '../operations/traceparent.ts'

/** Starts a transaction for `step.startTransaction`. `generatedId` is its externalId unless the step gives one. */
export async function startFromStep(
  engine: Engine,
  owner: string,
  generatedId: string,
  body: StepStart,
): Promise<string> {
  const type = body.transactionType
  const { request } = parseStart({ ...body, transactionType: typeof type === 'object' ? type.name : type }, owner)
  const hasOwnId = request.externalId !== undefined
  request.externalId ??= generatedId
  request.traceparent = getActiveTraceparent()
  try {
    return (await start(engine, request)).metadata.txId
  } catch (error) {
    // An earlier run made this start and crashed, and this run has computed other data.
    const isRerun = !hasOwnId && error instanceof TxyardError && error.code === 'external_id_conflict'
    const earlierId = isRerun && (await findExternalId(engine, owner, generatedId))
    if (!earlierId) throw error
    return earlierId
  }
}
