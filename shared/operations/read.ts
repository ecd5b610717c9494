import type { Fields } from '../model/fields.ts'
import { createResidentTest } from '../model/hash-fields.ts'
import { computeExternalDigest, computeReferenceDigest, getDigestShard, getTxShard } from '../model/ids.ts'
import type { Caller } from '../model/requests.ts'
import {
  buildSummary,
  getSummaryValue,
  isOffloaded,
  mergeArchivedValues,
  type SummaryValues,
} from '../model/summary.ts'
import type { Summary } from '../model/views.ts'
import { findByDigest, readLiveRecord, readLiveSummary } from '../redis/scripts/transactions.ts'
import { createNotFoundError, requireShard } from './access.ts'
import type { Engine } from './engine.ts'
import { verifyStores } from './store-check.ts'

const outputsPerRead = 256

async function throwNotArchived(engine: Engine, txId: string): Promise<never> {
  await verifyStores(engine, getTxShard(txId))
  throw createNotFoundError()
}

/** Completes `live`, what Redis has of each transaction's summary, from the archive where that is needed. */
export async function completeSummaries(
  engine: Engine,
  txIds: readonly string[],
  live: readonly (SummaryValues | undefined)[],
): Promise<SummaryValues[]> {
  const archivedIds = txIds.filter((_, index) => !live[index] || isOffloaded(live[index]))
  if (archivedIds.length === 0) return live as SummaryValues[]
  const archived = await (await engine.archive()).readSummaries(archivedIds)
  const lostId = archivedIds.find((txId) => !archived.has(txId))
  if (lostId) await throwNotArchived(engine, lostId)
  return txIds.map((txId, index) => {
    const [fromRedis, fromArchive] = [live[index], archived.get(txId)]
    return fromRedis && fromArchive ? mergeArchivedValues(fromRedis, fromArchive) : (fromRedis ?? fromArchive!)
  })
}

async function readSummaryValues(engine: Engine, txIds: readonly string[]): Promise<SummaryValues[]> {
  return completeSummaries(engine, txIds, await Promise.all(txIds.map((txId) => readLiveSummary(engine.store, txId))))
}

export async function readSummary(engine: Engine, txId: string, { owner }: Caller): Promise<Summary> {
  requireShard(engine, txId)
  const summary = buildSummary((await readSummaryValues(engine, [txId]))[0]!)
  if (owner !== undefined && summary.metadata.owner !== owner) throw createNotFoundError()
  return summary
}

/** The JSON of each transaction's output, or an empty string. */
export async function readOutputs(engine: Engine, txIds: readonly string[]): Promise<string[]> {
  const outputs: string[] = []
  for (let index = 0; index < txIds.length; index += outputsPerRead) {
    const page = await readSummaryValues(engine, txIds.slice(index, index + outputsPerRead))
    outputs.push(...page.map((values) => getSummaryValue(values, 'txOutput')))
  }
  return outputs
}

/** Every field of a transaction, from either store or both. Reading moves nothing. */
export async function readTransaction(engine: Engine, txId: string): Promise<{ fields: Fields; isArchived: boolean }> {
  requireShard(engine, txId)
  const live = (await readLiveRecord(engine.store, txId))?.fields
  if (live && !live.has('evictedSequence')) return { fields: live, isArchived: false }
  const [snapshot] = await (await engine.archive()).readRecords([txId], Infinity)
  if (!snapshot) return throwNotArchived(engine, txId)
  const age = Number(live?.get('evictedSequence')) - Number(snapshot.get('sequenceOfUpdate'))
  if (!live || age < 0) return { fields: snapshot, isArchived: true }
  if (age > 0) await verifyStores(engine, getTxShard(txId))
  const isResident = createResidentTest(snapshot)
  return { fields: new Map([...[...snapshot].filter(([name]) => !isResident(name)), ...live]), isArchived: true }
}

/** The transaction that Postgres has for an externalId whose fingerprint Redis has. */
export async function findArchivedExternalId(
  engine: Engine,
  owner: string,
  externalId: string,
): Promise<string | undefined> {
  const txId = await (await engine.archive()).findExternalId(owner, externalId)
  if (!txId) await verifyStores(engine, getDigestShard(computeExternalDigest(owner, externalId), engine.store.shards))
  return txId
}

/** The newest transaction that Postgres has for a reference whose fingerprint Redis has. It may be on any shard. */
export async function findArchivedReference(engine: Engine, reference: string): Promise<string | undefined> {
  const txId = await (await engine.archive()).findReference(reference)
  if (!txId) await Promise.all(engine.store.listShards().map((shard) => verifyStores(engine, shard)))
  return txId
}

async function findTransaction(
  { store }: Engine,
  index: 'externalIds' | 'references',
  digest: string,
  findArchived: () => Promise<string | undefined>,
): Promise<string | undefined> {
  const result = await findByDigest(store, getDigestShard(digest, store.shards), index, digest)
  if (result.status === 'found') return result.txId
  return result.status === 'lookup' ? findArchived() : undefined
}

export function findExternalId(engine: Engine, owner: string, externalId: string): Promise<string | undefined> {
  const digest = computeExternalDigest(owner, externalId)
  return findTransaction(engine, 'externalIds', digest, () => findArchivedExternalId(engine, owner, externalId))
}

export function findReference(engine: Engine, reference: string): Promise<string | undefined> {
  const digest = computeReferenceDigest(reference)
  return findTransaction(engine, 'references', digest, () => findArchivedReference(engine, reference))
}
