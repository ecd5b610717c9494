// Installing, settings, keys and statistics: lua/admin/.
import { Cluster } from 'ioredis'
import { type Fields, toFields } from '../../model/fields.ts'
import type { Mutex } from '../../model/mutex.ts'
import type { ApiKey } from '../../model/requests.ts'
import { type Argument, pushFields } from '../arguments.ts'
import { type StoreFault, StoreFaultError } from '../errors.ts'
import type { Store } from '../store.ts'

const infoTimeoutMs = 5000
/** API keys live on one shard. */
const keyShard = 0

/** An app as the scripts read it: the fields of the meta hash, and the plans by id. */
export interface Manifest {
  settings: ReadonlyMap<string, Argument>
  plans: ReadonlyMap<string, string>
}

export async function installManifest(store: Store, shard: number, { settings, plans }: Manifest): Promise<void> {
  await store.call('admin/install', shard, pushFields(pushFields([], settings), plans))
}

export async function pingShard(store: Store, shard: number): Promise<{ stepTypes: string[]; isVerified: boolean }> {
  const [stepTypes, isVerified] = await store.call('admin/ping', shard)
  return { stepTypes: stepTypes!.split(' '), isVerified: isVerified === '1' }
}

/** What Postgres has recorded of a shard's saves. */
export interface SaveCounters {
  committedCount: number
  highestNumber: number
}

/** Throws StoreFaultError, and makes the shard refuse calls, if one store is older than the other. */
export async function compareSaveCounters(
  store: Store,
  shard: number,
  readFromPostgres: () => Promise<SaveCounters>,
): Promise<void> {
  const fromRedis = await store.call('admin/read-saves', shard)
  const { committedCount, highestNumber } = await readFromPostgres()
  const [fault] = await store.call('admin/verify-stores', shard, [...fromRedis, committedCount, highestNumber])
  if (fault) throw new StoreFaultError(shard, fault as StoreFault)
}

export async function advanceShardClock(store: Store, shard: number, ms: number): Promise<void> {
  await store.call('admin/advance-clock', shard, [Math.ceil(ms)])
}

export async function readPlanText(store: Store, shard: number, id: string): Promise<string | undefined> {
  return (await store.callItem('admin/read-plan', shard, [id]))[1]
}

/** The mutex of an installed pipeline that can be started. */
export async function readPipelineMutex(store: Store, name: string): Promise<Mutex | undefined> {
  const [text] = await store.callItem('admin/read-pipeline', 0, [name])
  return text ? (JSON.parse(text) as { mutex?: Mutex }).mutex : undefined
}

/** Without `key`, it revokes the key with this hash. */
export async function writeApiKey(store: Store, hash: string, key?: ApiKey): Promise<void> {
  await store.call('admin/write-key', keyShard, [hash, key ? JSON.stringify(key) : ''])
}

export async function readApiKey(store: Store, hash: string): Promise<ApiKey | undefined> {
  const [, text] = await store.call('admin/read-keys', keyShard, [hash, ''])
  return text === undefined ? undefined : (JSON.parse(text) as ApiKey)
}

export async function readApiKeys(store: Store): Promise<ApiKey[]> {
  const texts = new Set<string>()
  let cursor = '0'
  do {
    const [nextCursor, ...page] = await store.call('admin/read-keys', keyShard, ['', cursor])
    for (const text of page) texts.add(text)
    cursor = nextCursor!
  } while (cursor !== '0')
  return [...texts].map((text) => JSON.parse(text) as ApiKey)
}

export interface ShardStats {
  counts: Record<string, number | undefined>
  nodeGroups: Record<string, { queueAgeMs: number; runners: number } | undefined>
  /** JSON. */
  pipelines: string
  timers: number
  timerLagMs: number
  /** Transactions that are due to be saved to Postgres. */
  unsaved: number
  archiveLagMs: number
  sweptAgoMs?: number
  busy: boolean
  nextDue?: number
}

export async function readShardStats(store: Store, shard: number): Promise<ShardStats> {
  return JSON.parse((await store.call('admin/read-stats', shard))[0]!) as ShardStats
}

/** lua/admin/read-minute.lua lists the names. `minute` counts from the epoch. */
export async function readMinuteCounts(store: Store, shard: number, minute: number): Promise<Fields> {
  return toFields(await store.callItem('admin/read-minute', shard, [minute]))
}

/** One section of INFO from each primary. */
export function readInfo(store: Store, section: string): Promise<Record<string, string | undefined>[]> {
  return store.connection.send(async (client) => {
    // A cluster client knows its nodes only once it has served a command.
    await client.ping()
    const nodes = client instanceof Cluster ? client.nodes('master') : [client]
    const texts = await Promise.all(nodes.map((node) => node.info(section)))
    return texts.map((text) => Object.fromEntries(text.split('\r\n').map((line) => line.split(':', 2))))
  }, infoTimeoutMs)
}
