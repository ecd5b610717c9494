// Mutexes, resources and pauses, and the messages between shards that carry their permits: lua/permits/.
import { separator } from '../../model/fields.ts'
import type { PauseKind } from '../../model/requests.ts'
import type { ResourceStats } from '../../model/views.ts'
import { encodeFlag, pushFields, pushList } from '../arguments.ts'
import type { Store } from '../store.ts'

export interface OutboxPage {
  targetShard: number
  /** How many messages to that shard came before these. */
  offset: number
  /** How many wait, including these. */
  waitingCount: number
  messages: string[]
}

/** Deletes the messages that other shards have applied, by their `appliedCounts`, and reads the next ones. */
export async function readOutbox(
  store: Store,
  shard: number,
  appliedCounts: ReadonlyMap<string, number> = new Map(),
): Promise<OutboxPage[]> {
  return (await store.call('permits/read-outbox', shard, pushFields([], appliedCounts))).map((packed) => {
    const [targetShard, offset, waitingCount, ...messages] = packed.split(separator)
    return { targetShard: Number(targetShard), offset: Number(offset), waitingCount: Number(waitingCount), messages }
  })
}

/** Resolves to how many messages from `sourceShard` the target has now applied in all. */
export async function applyMessages(store: Store, sourceShard: number, page: OutboxPage): Promise<number> {
  const args = pushList([sourceShard, page.offset], page.messages)
  return Number((await store.call('permits/apply-messages', page.targetShard, args))[0])
}

/** Resolves to false if nothing of that name is installed. */
export async function setPause(
  store: Store,
  shard: number,
  kind: PauseKind,
  name: string,
  isPaused: boolean,
): Promise<boolean> {
  return (await store.call('permits/set-pause', shard, [kind, name, encodeFlag(isPaused)]))[0] === 'ok'
}

export async function readMutexHolder(store: Store, key: string, shard = 0): Promise<string | undefined> {
  const [keyShard, holderId] = await store.call('permits/read-holder', shard, [key])
  return Number(keyShard) === shard ? holderId : readMutexHolder(store, key, Number(keyShard))
}

/** `pauses` is in the format of lua/includes/pauses.lua. */
export async function readResources(
  store: Store,
  shard: number,
): Promise<{ pauses: string; resources: ResourceStats[] }> {
  const [pauses, ...resources] = await store.call('permits/read-resources', shard)
  return { pauses: pauses!, resources: resources.map((text) => JSON.parse(text) as ResourceStats) }
}
