import { TxyardError } from '../model/errors.ts'
import { getTxShard } from '../model/ids.ts'
import { encodeValue } from '../model/json.ts'
import type { Caller, SkipRequest } from '../model/requests.ts'
import type { Summary } from '../model/views.ts'
import { type ControlArguments, controlTransaction } from '../redis/scripts/transactions.ts'
import { abortNextChildren } from '../redis/scripts/workers.ts'
import type { Engine } from './engine.ts'
import { readSummary } from './read.ts'
import { runWithRestore } from './restore.ts'

const requirements: Record<ControlArguments['action'], string> = {
  cancel: 'It cannot be cancelled',
  wake: 'Only a sleeping transaction can be woken',
  resume: 'Only a stuck transaction can be resumed',
  skip: 'Only a stuck transaction can skip its step',
  abort: 'Only a stuck or sleeping transaction can be aborted',
  redeliver: 'Only the result of a finished transaction can be sent again',
}

const reasons: Record<string, string> = {
  irreversible: 'an irreversible step has begun',
  failing: 'it is failing, and its steps are being rolled back',
  lost: 'its record was lost with a restored backup of Postgres, so it can only be aborted',
  noWebhook: 'it was started without a webhook',
}

/** Resolves to the reason why the action was refused, if it was. */
export async function tryAction(
  engine: Engine,
  txId: string,
  caller: Caller,
  request: ControlArguments,
): Promise<string | undefined> {
  const result = await runWithRestore(engine, txId, caller, () =>
    controlTransaction(engine.store, txId, caller, request),
  )
  if (result.status === 'forbidden')
    throw new TxyardError('forbidden', `Only an operator can ${request.action} ${txId}`)
  return result.status === 'refused' ? result.reason : undefined
}

async function runAction(engine: Engine, txId: string, caller: Caller, request: ControlArguments): Promise<Summary> {
  const reason = await tryAction(engine, txId, caller, request)
  if (reason) {
    throw new TxyardError(
      'wrong_status',
      `${requirements[request.action]}: ${reasons[reason] ?? `its status is ${reason}`}`,
    )
  }
  return readSummary(engine, txId, caller)
}

export function cancel(engine: Engine, txId: string, caller: Caller): Promise<Summary> {
  return runAction(engine, txId, caller, { action: 'cancel' })
}

export function wake(engine: Engine, txId: string, caller: Caller): Promise<Summary> {
  return runAction(engine, txId, caller, { action: 'wake' })
}

export function resume(engine: Engine, txId: string, caller: Caller): Promise<Summary> {
  return runAction(engine, txId, caller, { action: 'resume' })
}

export function skip(engine: Engine, txId: string, request: SkipRequest, caller: Caller): Promise<Summary> {
  const output = request.output === undefined ? undefined : encodeValue(request.output, 'output')
  return runAction(engine, txId, caller, { action: 'skip', note: JSON.stringify(request.note), output })
}

export function redeliver(engine: Engine, txId: string, caller: Caller): Promise<Summary> {
  return runAction(engine, txId, caller, { action: 'redeliver' })
}

/** Resolves once no child starts another step. If this call fails before that, the sweeper aborts the rest. */
export async function abort(engine: Engine, txId: string, note: string, caller: Caller): Promise<Summary> {
  const summary = await runAction(engine, txId, caller, { action: 'abort', note: JSON.stringify(note) })
  while (await abortNextChildren(engine.store, getTxShard(txId)));
  return summary
}
