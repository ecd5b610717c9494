import type { Fields } from '../model/fields.ts'
import { isFinal } from '../model/views.ts'
import type { Engine } from '../operations/engine.ts'
import type { Invocation } from '../operations/options.ts'
import { pruneArchive } from '../operations/prune.ts'
import { restoreOffloaded } from '../operations/restore.ts'
import { saveToArchive } from '../operations/save.ts'
import { type ArchiveWork, claimArchiveWork } from '../redis/scripts/archive.ts'
import { readLiveRecord } from '../redis/scripts/transactions.ts'
import type { Heartbeat } from '../redis/scripts/workers.ts'
import { type PollResult, runWorker, type Worker } from './worker-loop.ts'
import type { WorkerSession } from './worker-session.ts'

type JobKind = 'save' | 'restore' | 'prune'

const tasksPerClaim = 256
const maxJobsPerKind = 2
const batchingMs = 100
const pauseAfterErrorMs = 1000

function isInactive(fields: Fields): boolean {
  const status = fields.get('status')!
  return status === 'sleeping' || status === 'stuck' || isFinal(status) || fields.get('permit') === 'requested'
}

/** Moves a shard's transactions to Postgres and back. Restores never wait behind saves. */
class Archiver implements Worker {
  readonly #session: WorkerSession
  readonly #jobCounts: Record<JobKind, number> = { save: 0, restore: 0, prune: 0 }
  #pausedUntil = 0
  #hasBacklog = false

  constructor(session: WorkerSession) {
    this.#session = session
  }

  async poll(getHeartbeat: () => Heartbeat): Promise<PollResult> {
    const { engine, store, shard } = this.#session
    const heartbeat = getHeartbeat()
    const isClaiming = heartbeat.mode !== 'drain' && Date.now() >= this.#pausedUntil
    if (!isClaiming && heartbeat.mode !== 'stop') heartbeat.mode = 'work'
    const getCount = (kind: JobKind): number =>
      isClaiming && this.#jobCounts[kind] < maxJobsPerKind ? tasksPerClaim : 0
    const counts = { restoreCount: getCount('restore'), saveCount: getCount('save') }
    const work = await claimArchiveWork(store, shard, heartbeat, counts)
    if (work.restoreIds.length > 0) this.#addJob('restore', restoreOffloaded(engine, store, work.restoreIds))
    if (work.batchIds.length + work.largeIds.length + work.snapshots.length > 0) this.#addJob('save', this.#save(work))
    if (work.pruneBefore && this.#jobCounts.prune === 0) {
      this.#addJob(
        'prune',
        pruneArchive(engine, work.pruneBefore, () => this.#session.isDraining),
      )
    }
    if (counts.saveCount > 0) this.#hasBacklog = work.status === 'more'
    if (this.#hasBacklog && getCount('save') > 0) return { status: work.status }
    // Without a backlog it lets work accumulate, since a small save costs nearly as much as a full one. If its first
    // claim was small, little more will come, and it asks to exit as soon as that is stored.
    const onJobEnd = this.#hasBacklog || this.#jobCounts.restore > 0 || heartbeat.sequence === 0
    return { status: work.status, wait: { timeoutMs: batchingMs, onSignal: true, onJobEnd } }
  }

  #addJob(kind: JobKind, job: Promise<unknown>): void {
    const { engine, shard } = this.#session
    this.#jobCounts[kind]++
    const handleError = (error: unknown): void => {
      this.#pausedUntil = Date.now() + pauseAfterErrorMs
      engine.options.log.error(`The archiver failed to ${kind} on shard ${shard}; it will try again`, { error })
    }
    this.#session.addJob(job.catch(handleError).finally(() => this.#jobCounts[kind]--))
  }

  /** A large transaction that changes while it is read in pages is left for its next snapshot. */
  async #save(work: ArchiveWork): Promise<void> {
    const { engine, store, shard } = this.#session
    for (const txId of work.largeIds) {
      const record = await readLiveRecord(store, txId)
      if (record?.isConsistent && !record.fields.has('evictedSequence') && isInactive(record.fields)) {
        work.snapshots.push(record.fields)
      }
    }
    await saveToArchive(engine, store, shard, work)
  }
}

export function runArchiver(engine: Engine, { shard }: { shard: number }, invocation: Invocation): Promise<void> {
  return runWorker(engine, invocation, {
    pool: 'archiver',
    shard,
    lingerMs: 0,
    longestJobMs: 30_000,
    callTimeoutMs: 5000,
    createWorker: (session) => new Archiver(session),
  })
}
