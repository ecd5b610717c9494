import { decodePlan } from '../interpreter/plan.ts'
import { type Fields, getNumber, getReferences } from '../model/fields.ts'
import { computeReferenceDigest, getDigestShard } from '../model/ids.ts'
import { splitPermitKeys } from '../model/mutex.ts'
import type { ApiKey } from '../model/requests.ts'
import type { Engine } from '../operations/engine.ts'
import { assertNoEviction, listEmptyShards } from '../operations/install.ts'
import { buildManifest } from '../operations/manifest.ts'
import { verifyStores } from '../operations/store-check.ts'
import { NotInstalledError, type StoreFault, StoreFaultError } from '../redis/errors.ts'
import { installManifest, type Manifest } from '../redis/scripts/admin.ts'
import {
  beginRecovery,
  finishRecovery,
  holdPermits,
  indexRows,
  readHash,
  scanShard,
  type ScanTask,
  writeHash,
} from '../redis/scripts/recovery.ts'
import { readLiveRecord } from '../redis/scripts/transactions.ts'
import { reconcileRows, type Reconciliation, reviewOlderPostgres, reviewOlderRedis } from './reconcile.ts'
import { buildRowIndexes } from './row-index.ts'

export interface RestoreOptions {
  /** Put sleepers back to sleep, although their copies may be out of date. By default they become `stuck`. */
  trustSleepers?: boolean | undefined
  /** When to stop, by `Date.now()`. The next call continues. */
  deadline: number
}

export interface RestoreProgress {
  /** The shards that needed a repair. An empty Redis counts as older than Postgres. */
  shards: { shard: number; fault: StoreFault }[]
  isComplete: boolean
  /** `archive` counts rows that stay there, for a shard that was empty. A `finished` one has something to deliver. */
  counts: Record<'archive' | 'finished' | 'asleep' | 'stuck', number>
  /** After a restored backup of Postgres. It is complete once the restore is. */
  losses: {
    /** Transactions that lost part or all of their record. `txIds` lists the first 1,000 of each shard. */
    transactionCount: number
    txIds: string[]
    /** externalIds and references of transactions that neither store has any more. */
    fingerprintCount: number
  }
}

const rowsPerPage = 250
const release = 'restored'
const scanDone = 'done'

function startsChildren(planText: string): boolean {
  return [...decodePlan(planText).values()].some(({ steps }) =>
    steps.some(({ stepType }) => stepType === 'util/parallel' || stepType === 'util/branches'),
  )
}

/** One call's work on the shards under repair. Each phase records its progress, and is skipped once it is complete. */
class Restore {
  readonly #reconciliation: Reconciliation
  readonly #progress: ReadonlyMap<number, Fields>
  readonly #deadline: number
  #hasWorked = false

  constructor(reconciliation: Reconciliation, progress: ReadonlyMap<number, Fields>, deadline: number) {
    this.#reconciliation = reconciliation
    this.#progress = progress
    this.#deadline = deadline
  }

  /** Resolves to false if it stopped at the deadline. */
  async run(): Promise<boolean> {
    const { store } = this.#reconciliation
    const [olderRedis, olderPostgres] = [this.#listShards('redisOlder'), this.#listShards('postgresOlder')]
    for (const shard of olderPostgres) if (!(await this.#scan(shard, shard, 'copyFingerprints'))) return false
    if (!(await this.#reconcileArchive())) return false
    for (const shard of olderPostgres) {
      const review = (txIds: string[]): Promise<void> => reviewOlderPostgres(this.#reconciliation, txIds)
      if (!(await this.#scan(shard, shard, 'list', review))) return false
    }
    if (olderRedis.length === 0) return true
    for (const shard of olderRedis) {
      const review = (txIds: string[]): Promise<void> => reviewOlderRedis(this.#reconciliation, txIds)
      if (!(await this.#scan(shard, shard, 'list', review))) return false
      await this.#resetMessageCounts(shard)
    }
    for (const shard of store.listShards()) {
      if (!(await this.#scan(olderRedis[0]!, shard, 'resetPermits', (txIds) => this.#indexAcrossShards(txIds))))
        return false
    }
    return true
  }

  #listShards(fault: StoreFault): number[] {
    return [...this.#reconciliation.faults].flatMap(([shard, each]) => (each === fault ? shard : []))
  }

  /** Every call does at least one page of work. */
  #hasTime(): boolean {
    const hasTime = !this.#hasWorked || Date.now() < this.#deadline
    this.#hasWorked = true
    return hasTime
  }

  async #saveProgress(shard: number, name: string, value: string): Promise<void> {
    this.#progress.get(shard)!.set(name, value)
    await writeHash(this.#reconciliation.store, shard, 'recovery', new Map([[name, value]]))
  }

  /** Scans the keys of `shard`. The cursor is stored on `progressShard`, since `shard` may not be under repair. */
  async #scan(
    progressShard: number,
    shard: number,
    task: ScanTask,
    visit?: (txIds: string[]) => Promise<void>,
  ): Promise<boolean> {
    const name = `${task} ${shard}`
    for (let cursor = this.#progress.get(progressShard)!.get(name) ?? '0'; cursor !== scanDone;) {
      if (!this.#hasTime()) return false
      const page = await scanShard(this.#reconciliation.store, shard, cursor, task)
      await visit?.(page.txIds)
      cursor = page.cursor === '0' ? scanDone : page.cursor
      await this.#saveProgress(progressShard, name, cursor)
    }
    return true
  }

  async #reconcileArchive(): Promise<boolean> {
    const { store, archive } = this.#reconciliation
    const shards = [...this.#progress.keys()]
    let afterId = [...this.#progress.values()].map((fields) => fields.get('rowsDone') ?? '').toSorted()[0]!
    for (let rows; (rows = await archive.scan(afterId, rowsPerPage)).length > 0; afterId = rows.at(-1)!.txId) {
      if (!this.#hasTime()) return false
      const indexes = buildRowIndexes(rows, store.shards)
      await reconcileRows(this.#reconciliation, rows)
      await Promise.all(shards.map((shard) => indexRows(store, shard, indexes[shard]!)))
    }
    return true
  }

  /** The shard's messages are numbered on from the count that each other shard has applied. */
  async #resetMessageCounts(shard: number): Promise<void> {
    const { store, faults } = this.#reconciliation
    if (this.#progress.get(shard)!.has('messageCounts')) return
    const counts: Fields = new Map()
    for (const other of store.listShards().filter((each) => faults.get(each) !== 'redisOlder')) {
      counts.set(`to ${other}`, (await readHash(store, other, 'messageCounts')).get(`from ${shard}`) ?? '0')
    }
    await writeHash(store, shard, 'messageCounts', counts, { replaces: true })
    await this.#saveProgress(shard, 'messageCounts', scanDone)
  }

  /** A reference or a permit key lives on the shard that it hashes to, which may have lost those of other shards. */
  async #indexAcrossShards(txIds: string[]): Promise<void> {
    const { store, faults } = this.#reconciliation
    const holds: [key: string, txId: string][] = []
    for (const txId of store.shards > 1 ? txIds : []) {
      const fields = (await readLiveRecord(store, txId))?.fields
      if (!fields || fields.has('completionTime')) continue
      for (const key of splitPermitKeys(fields.get('permits'))) holds.push([key, txId])
      for (const digest of getReferences(fields).map(computeReferenceDigest)) {
        const shard = getDigestShard(digest, store.shards)
        if (faults.get(shard) === 'redisOlder') await writeHash(store, shard, 'references', new Map([[digest, txId]]))
      }
    }
    if (holds.length > 0) for (const shard of this.#listShards('redisOlder')) await holdPermits(store, shard, holds)
  }
}

/** The newer store's API keys replace the other's, so that a revoked key stays revoked. They live on shard 0. */
async function reconcileKeys({ store, archive, faults }: Reconciliation): Promise<void> {
  const archived = await archive.listKeys()
  if (faults.get(0) === 'redisOlder') {
    const fields = new Map(archived.map((key) => [key.hash, JSON.stringify(key)]))
    await writeHash(store, 0, 'apiKeys', fields, { replaces: true })
  } else if ([...faults.values()].includes('postgresOlder')) {
    const live = await readHash(store, 0, 'apiKeys')
    for (const text of live.values()) await archive.saveKey(JSON.parse(text) as ApiKey)
    for (const { hash, id } of archived) if (!live.has(hash)) await archive.deleteKey(id)
  }
}

async function countLostFingerprints({ store }: Reconciliation, shard: number): Promise<number> {
  let [count, cursor] = [0, '0']
  do {
    const page = await scanShard(store, shard, cursor, 'list')
    ;[count, cursor] = [count + page.lostFingerprintCount, page.cursor]
  } while (cursor !== '0')
  return count
}

async function finishShards(
  engine: Engine,
  reconciliation: Reconciliation,
  { settings }: Manifest,
  result: RestoreProgress,
): Promise<Fields[]> {
  const { store, archive, faults, plans } = reconciliation
  const allProgress: Fields[] = []
  await reconcileKeys(reconciliation)
  for (const [shard, fault] of faults) {
    if (fault === 'postgresOlder') result.losses.fingerprintCount += await countLostFingerprints(reconciliation, shard)
    // An older Redis may have an older app too.
    else await installManifest(store, shard, { settings, plans })
    const { lostIds, progress } = await finishRecovery(store, shard, await archive.readSaveCounters(shard))
    result.losses.txIds.push(...lostIds)
    allProgress.push(progress)
  }
  // The next tick retries an invocation that fails.
  await Promise.allSettled(store.listShards().map((shard) => engine.options.invokeWorker({ pool: 'sweeper', shard })))
  return allProgress
}

async function beginShards(
  engine: Engine,
  { settings }: Manifest,
): Promise<{ faults: Map<number, StoreFault>; progress: Map<number, Fields> }> {
  const [faults, progress] = [new Map<number, StoreFault>(), new Map<number, Fields>()]
  for (const shard of engine.store.listShards()) {
    await verifyStores(engine, shard).catch((error: unknown) => {
      if (!(error instanceof NotInstalledError || error instanceof StoreFaultError)) throw error
    })
    const state = await beginRecovery(engine.store, shard, settings)
    if (state.fault) faults.set(shard, state.fault)
    if (state.fault) progress.set(shard, state.progress)
  }
  return { faults, progress }
}

/** Repairs each shard whose Redis is empty or disagrees with Postgres. Until then that shard refuses everything. */
export async function restoreStores(engine: Engine, options: RestoreOptions): Promise<RestoreProgress> {
  const { store } = engine
  await assertNoEviction(engine)
  const archive = await engine.archive()
  const manifest = await buildManifest(engine, await engine.app(), release)
  // Beginning stores the shard count in an empty shard, so the archive's rows must fit that count first.
  const firstRows = (await listEmptyShards(engine)).length > 0 ? await archive.scan('', rowsPerPage) : []
  if (firstRows.length > 0) buildRowIndexes(firstRows, store.shards)
  const { faults, progress } = await beginShards(engine, manifest)
  const result: RestoreProgress = {
    shards: [...faults].map(([shard, fault]) => ({ shard, fault })),
    isComplete: true,
    counts: { archive: 0, finished: 0, asleep: 0, stuck: 0 },
    losses: { transactionCount: 0, txIds: [], fingerprintCount: 0 },
  }
  if (faults.size === 0) return result

  await archive.savePlans(manifest.plans)
  for (const shard of faults.keys()) await archive.savePlans(await readHash(store, shard, 'plans'))
  const plans = await archive.listPlans()
  // A parent that ran again would start new children with new idempotency keys, so no family is ever trusted.
  const trustedPlanIds = new Set(
    [...plans].flatMap(([id, text]) => (options.trustSleepers && !startsChildren(text) ? id : [])),
  )
  const reconciliation = { store, archive, faults, plans, trustedPlanIds }
  result.isComplete = await new Restore(reconciliation, progress, options.deadline).run()

  const allProgress = result.isComplete
    ? await finishShards(engine, reconciliation, manifest, result)
    : [...(await beginShards(engine, manifest)).progress.values()]
  const sum = (name: string): number => allProgress.reduce((total, fields) => total + (getNumber(fields, name) ?? 0), 0)
  result.counts = { archive: sum('archive'), finished: sum('finished'), asleep: sum('asleep'), stuck: sum('stuck') }
  result.losses.transactionCount = sum('lost')
  return result
}
