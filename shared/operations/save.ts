import { encodeArchiveRow, rowSeparator } from '../model/archive-row.ts'
import { getReferences } from '../model/fields.ts'
import { computeReferenceDigest } from '../model/ids.ts'
import { type ArchiveWork, confirmBatches, confirmSnapshot, readBatchRows } from '../redis/scripts/archive.ts'
import { releaseReference } from '../redis/scripts/events.ts'
import type { Store } from '../redis/store.ts'
import type { Engine } from './engine.ts'
import { verifyStores } from './store-check.ts'

export type Save = Pick<ArchiveWork, 'saveNumber' | 'confirmedSaveCount' | 'batchIds' | 'snapshots'>

const separatorBytes = Buffer.from(rowSeparator)

/**
 * Stores batches and snapshots in Postgres in one commit, and only then tells Redis. Resolves to whether each snapshot
 * was still its transaction's latest.
 */
export async function saveToArchive(engine: Engine, store: Store, shard: number, save: Save): Promise<boolean[]> {
  const { saveNumber, confirmedSaveCount, batchIds, snapshots } = save
  const parts = await readBatchRows(store, shard, batchIds)
  if (snapshots.length > 0) parts.push(Buffer.from(snapshots.map(encodeArchiveRow).join(rowSeparator)))
  const rows = Buffer.concat(parts.flatMap((part) => [separatorBytes, part]).slice(1))
  const saved = await (await engine.archive()).save({ shard, saveNumber, confirmedSaveCount, rows })
  if (!saved) {
    await verifyStores(engine, shard)
    throw new Error(
      `Postgres refused save ${saveNumber} of shard ${shard}: it has fewer than ${confirmedSaveCount} saves`,
    )
  }
  await confirmBatches(store, shard, saved.committedCount, batchIds)

  const stored = snapshots.filter((snapshot) => !saved.supersededIds.includes(snapshot.get('txId')!))
  const releases = stored
    .filter((snapshot) => snapshot.has('completionTime'))
    .flatMap((snapshot) =>
      getReferences(snapshot).map((reference) =>
        releaseReference(store, computeReferenceDigest(reference), snapshot.get('txId')!),
      ),
    )
  await Promise.all(releases)
  return Promise.all(stored.map((snapshot) => confirmSnapshot(store, snapshot)))
}
