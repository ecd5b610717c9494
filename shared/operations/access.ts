import { TxyardError } from '../model/errors.ts'
import { getTxShard, isTxId } from '../model/ids.ts'
import type { Engine } from './engine.ts'

/** The same for a transaction that does not exist and one that is another owner's. */
export function createNotFoundError(): TxyardError {
  return new TxyardError('not_found', 'There is no such transaction')
}

export function createByteLimitError(ownerLabel: string): TxyardError {
  return new TxyardError('too_many_bytes', `${ownerLabel} has reached its limit of bytes in Redis (maxBytesPerOwner)`)
}

export function requireShard(engine: Engine, txId: string): number {
  if (!isTxId(txId) || getTxShard(txId) >= engine.store.shards) throw createNotFoundError()
  return getTxShard(txId)
}
