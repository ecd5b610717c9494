// References and the provider events that wait for them: lua/events/. Each call goes to the shard of its digest.
import { generateId, getDigestShard } from '../../model/ids.ts'
import type { UnhandledReason } from '../../model/requests.ts'
import type { Argument } from '../arguments.ts'
import type { ScriptName } from '../script-source.ts'
import type { Store } from '../store.ts'

function callOnDigestShard(store: Store, name: ScriptName, digest: string, args: Argument[]): Promise<string[]> {
  return store.callItem(name, getDigestShard(digest, store.shards), args)
}

/** Without `holderId` the reference now points at `txId`. It is taken from `finishedId`, but from no other holder. */
export async function claimReference(
  store: Store,
  digest: string,
  txId: string,
  finishedId = '',
): Promise<{ holderId: string | undefined; hasBufferedEvents: boolean }> {
  const [status, detail] = await callOnDigestShard(store, 'events/add-reference', digest, [digest, txId, finishedId])
  return { holderId: status === 'taken' ? detail : undefined, hasBufferedEvents: status === 'ok' && detail === '1' }
}

export async function releaseReference(store: Store, digest: string, txId: string): Promise<void> {
  await callOnDigestShard(store, 'events/release-reference', digest, [digest, txId])
}

/** Buffers an event for the reference of `buffer.digest` or, without `buffer`, stores it as unhandled. */
export async function storeEvent(
  store: Store,
  event: { webhook: string; json: string },
  buffer?: { digest: string; ttlMs: number },
): Promise<{ isBufferFull: boolean; hasTransaction: boolean }> {
  const random = generateId()
  const args = [`ev-${random}`, event.webhook, event.json, buffer?.digest ?? '', buffer?.ttlMs ?? 0]
  const [status, txId] = await callOnDigestShard(store, 'events/store', buffer?.digest ?? random, args)
  return { isBufferFull: status === 'bufferFull', hasTransaction: Boolean(txId) }
}

/** An event to remove from its buffer. It is deleted or, with a `reason`, becomes unhandled. */
export interface EventRemoval {
  id: string
  reason?: UnhandledReason
  txId?: string
}

/** `lookup`: Redis lacks the reference, and Postgres may have it. */
export type NextEvent =
  { status: 'none' | 'lookup' } | { status: 'found'; txId: string; event: { id: string; json: string } | undefined }

export async function readNextEvent(store: Store, digest: string, removal?: EventRemoval): Promise<NextEvent> {
  const args = [digest, removal?.id ?? '', removal?.reason ?? '', removal?.txId ?? '']
  const [status, txId, id, json] = await callOnDigestShard(store, 'events/read-next', digest, args)
  return { status, txId, event: id ? { id, json } : undefined } as NextEvent
}
