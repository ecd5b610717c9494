import { TxyardError } from '../model/errors.ts'
import { computeExternalDigest, computeReferenceDigest, getDigestShard, getTxShard } from '../model/ids.ts'
import { isFinal } from '../model/views.ts'
import type { ScannedRow } from '../postgres/archive.ts'
import type { RowIndex } from '../redis/scripts/recovery.ts'

/** What each shard must know of a page of archive rows. */
export function buildRowIndexes(rows: readonly ScannedRow[], shardCount: number): RowIndex[] {
  const lastId = rows.at(-1)!.txId
  const indexes = Array.from({ length: shardCount }, (): RowIndex => ({
    lastId,
    digests: [],
    references: new Map(),
    counts: new Map(),
  }))
  for (const { txId, owner, externalId, status, webhookStatus, references, hasWorkLeft } of rows) {
    const shard = getTxShard(txId)
    const externalDigest = externalId === null ? undefined : computeExternalDigest(owner, externalId)
    if (shard >= shardCount || (externalDigest && getDigestShard(externalDigest, shardCount) !== shard)) {
      throw new TxyardError(
        'misconfigured',
        `The archive was not written with ${shardCount} shards: ${txId} does not fit`,
      )
    }
    const { digests, counts } = indexes[shard]!
    if (externalDigest) digests.push(externalDigest)
    for (const digest of references.map(computeReferenceDigest)) {
      const index = indexes[getDigestShard(digest, shardCount)]!
      if (isFinal(status)) index.digests.push(digest)
      else index.references.set(digest, txId)
    }
    for (const name of hasWorkLeft ? [] : [status, ...(webhookStatus ? [`webhooks ${webhookStatus}`] : [])]) {
      counts.set(name, (counts.get(name) ?? 0) + 1)
    }
  }
  return indexes
}
