import { applyMessages, type OutboxPage, readOutbox } from '../redis/scripts/permits.ts'
import type { Store } from '../redis/store.ts'

/** Applies each page on its shard, deletes what was applied, and resolves to the next pages. */
export async function relayPages(store: Store, shard: number, pages: readonly OutboxPage[]): Promise<OutboxPage[]> {
  const appliedCounts = new Map<string, number>()
  await Promise.all(
    pages.map(async (page) => appliedCounts.set(String(page.targetShard), await applyMessages(store, shard, page))),
  )
  return readOutbox(store, shard, appliedCounts)
}

/** Resolves once the other shards have applied every message that `shard` has sent so far. */
export async function flushOutbox(store: Store, shard: number): Promise<void> {
  let pages = await readOutbox(store, shard)
  const sentCounts = new Map(pages.map(({ targetShard, offset, waitingCount }) => [targetShard, offset + waitingCount]))
  while (pages.length > 0) {
    const nextPages = await relayPages(store, shard, pages)
    pages = nextPages.filter(({ targetShard, offset }) => offset < (sentCounts.get(targetShard) ?? 0))
  }
}
