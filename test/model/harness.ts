// Calls the real scripts as callers and workers do, but one at a time and in any order, beside the reference model.
import assert from 'node:assert/strict'
import { Finisher } from '../../shared/execution/finisher.ts'
import { LeasedTransaction } from '../../shared/execution/leased-transaction.ts'
import { MemoryBudget } from '../../shared/execution/memory-budget.ts'
import { generateId } from '../../shared/model/ids.ts'
import { isOffloaded } from '../../shared/model/summary.ts'
import { isFinal } from '../../shared/model/views.ts'
import { advanceClock } from '../../shared/operations/clock.ts'
import { tryAction } from '../../shared/operations/control.ts'
import { buildManifest } from '../../shared/operations/manifest.ts'
import { readPlan } from '../../shared/operations/plans.ts'
import { readSummary, readTransaction } from '../../shared/operations/read.ts'
import { saveToArchive } from '../../shared/operations/save.ts'
import { start } from '../../shared/operations/start.ts'
import { readState } from '../../shared/operations/state.ts'
import { verifyStores } from '../../shared/operations/store-check.ts'
import { encodeSwitch, getSwitch, setSwitch } from '../../shared/operations/switches.ts'
import { inspectStores } from '../../shared/recovery/invariants.ts'
import { LeaseLostError } from '../../shared/redis/errors.ts'
import { installManifest } from '../../shared/redis/scripts/admin.ts'
import { beginRestore, claimArchiveWork, restoreSnapshot } from '../../shared/redis/scripts/archive.ts'
import { Lease } from '../../shared/redis/scripts/lease.ts'
import { claimNotifications, recordAttempt } from '../../shared/redis/scripts/notifications.ts'
import { readLiveSummary, watchTransaction } from '../../shared/redis/scripts/transactions.ts'
import { runMaintenanceTask } from '../../shared/redis/scripts/workers.ts'
import { ReferenceTransaction } from './reference-transaction.ts'

const hourMs = 3_600_000

/** Indexes from the newest, so that a small `index` selects a recent item. */
function selectRecent(items, index) {
  return items.at(-1 - (index % items.length))
}

function createHeartbeat(pool) {
  return { pool, worker: generateId(), sequence: 0, mode: 'exitIfIdle', release: undefined }
}

function createAction({ type, wakeSwitches, hours }, finalStatus) {
  if (type === 'finish') return { type, status: finalStatus }
  if (type !== 'sleep') return { type, nodeGroup: 'master' }
  const after = hours > 0 || wakeSwitches.length === 0 ? (Math.max(hours, 1) - 0.5) * hourMs : undefined
  return { type, isRetry: true, wakeSwitch: wakeSwitches.join(' ') || undefined, after }
}

export class ModelHarness {
  #engine
  #coverage
  #name = generateId()
  #models = new Map()
  #txIdsByExternalId = new Map()
  #sequences = new Map()
  /** Every run, save and fetched record is kept, so that it can be used late and twice. */
  #runs = []
  #saves = []
  #fetched = []
  /** The long polls that have not had their reply. */
  #longPolls = []
  #hour = 0
  #writeCount = 0

  /** `coverage` collects the rare cases that were reached. */
  constructor(engine, coverage) {
    this.#engine = engine
    this.#coverage = coverage
  }

  get #store() {
    return this.#engine.store
  }

  async install() {
    const { settings, plans } = await buildManifest(this.#engine, await this.#engine.app(), 'model')
    const { committedCount, highestNumber } = await (await this.#engine.archive()).readSaveCounters(0)
    settings.set('confirmedSaves', committedCount).set('issuedSaves', highestNumber)
    await installManifest(this.#store, 0, { settings, plans })
    await verifyStores(this.#engine, 0)
  }

  #selectTransaction(index) {
    return selectRecent([...this.#models], index)
  }

  /** Of the ids, 1 has a result webhook and 2 a throttle. The others can be finished without a read. */
  async start(id) {
    const webhook = id === 1 ? 'http://127.0.0.1:1/' : undefined
    const transactionType = id === 2 ? 'throttled' : 'plain'
    const request = { owner: `owner${id % 2}`, transactionType, data: {}, externalId: `${this.#name} ${id}`, webhook }
    const { txId } = (await start(this.#engine, request)).metadata
    assert.equal(txId, this.#txIdsByExternalId.getOrInsert(id, txId), 'An externalId started a second transaction')
    this.#models.getOrInsert(txId, new ReferenceTransaction(webhook !== undefined))
  }

  async claim(capacity) {
    const readyIds = []
    for (const [txId, { status }] of this.#models) {
      if (status === 'queued' && !isOffloaded(await readLiveSummary(this.#store, txId))) readyIds.push(txId)
    }
    const runCount = this.#runs.length
    for (const pool of ['steps:master', 'quarantine:master']) {
      const heartbeat = createHeartbeat(pool)
      const lease = new Lease(this.#store, 0, heartbeat.worker)
      const context = { lease, finisher: new Finisher(lease), memory: new MemoryBudget(Infinity), isFresh: false }
      for (let status = 'more'; status === 'more' && !this.#runs.some((run) => run.lease === lease);) {
        const claim = await lease.claim(heartbeat, { leaseMs: hourMs, capacity })
        for (const claimed of claim.transactions) await this.#addRun(context, claimed, readyIds)
        status = claim.status
        heartbeat.sequence++
      }
    }
    assert(readyIds.length === 0 || this.#runs.length > runCount, 'A queued transaction could not be claimed')
  }

  async #addRun(context, claimed, readyIds) {
    const { fields } = claimed
    const tx = new LeasedTransaction(context, await readPlan(this.#engine, 0, fields.get('plan')), claimed)
    assert(readyIds.includes(tx.txId), 'A transaction that was not queued was claimed')
    const model = this.#models.get(tx.txId)
    // The latest change of the switch `a` at the claim, as the scripts and the model identify it.
    const claimedSwitch = {
      changedAt: fields.get('switchState:a')?.split(' ')[1] ?? '0',
      changeCount: model.getChangeCount('a'),
    }
    const run = { tx, lease: context.lease, model, claimedSwitch }
    Object.assign(model, { status: 'running', currentRun: run })
    this.#runs.push(run)
  }

  /** An even `index` selects among the current runs, and an odd one among all. */
  #selectRun(index) {
    return selectRecent(index % 2 ? this.#runs : this.#runs.filter((run) => run.model.currentRun === run), index >> 1)
  }

  /** Resolves to undefined if `run` is stale, in which case `write` must be refused. */
  async #writeFenced(run, name, write) {
    if (!run) return undefined
    if (run.model.currentRun === run) return { result: await write(run.tx) }
    await assert.rejects(async () => write(run.tx), LeaseLostError, `A stale ${name} was accepted`)
    this.#coverage.add(`stale ${name}`)
    return undefined
  }

  async readSwitch(index, name, isFromClaim) {
    const run = this.#selectRun(index)
    const claimed = isFromClaim && name === 'a' ? run?.claimedSwitch : undefined
    const reply = await this.#writeFenced(run, 'switch read', (tx) =>
      tx.modify((lease) => lease.acknowledgeSwitch(tx.txId, name, claimed?.changedAt)),
    )
    if (reply) assert.equal(JSON.parse(reply.result ?? 'null'), run.model.readSwitch(name, claimed?.changeCount))
  }

  async setOwnSwitch(index, name, value) {
    const run = this.#selectRun(index)
    const reply = await this.#writeFenced(run, 'switch write', (tx) =>
      tx.modify((lease) => lease.setOwnSwitch(tx.txId, name, encodeSwitch(name, value))),
    )
    if (reply) assert.equal(reply.result, run.model.setOwnSwitch(name, value) ? 'ok' : 'unread')
    if (reply?.result === 'unread') this.#coverage.add('own write refused')
  }

  async storeValue(index) {
    const run = this.#selectRun(index)
    const text = String(++this.#writeCount)
    const reply = await (this.#writeCount % 2
      ? this.#writeFenced(run, 'progress report', (tx) => tx.modify((lease) => lease.reportProgress(tx.txId, text)))
      : this.#writeFenced(run, 'field write', (tx) => tx.storeFields(new Map([['progressReport', text]]), 10)))
    if (reply) run.model.storedValue = this.#writeCount
  }

  async commit(index, nextStep, hasReadClaim = false) {
    const run = this.#selectRun(index)
    if (!run) return
    const { tx, model, claimedSwitch } = run
    const knowsOfCancel = tx.fields.has('cancelRequested')
    const action = createAction(nextStep, knowsOfCancel ? 'cancelled' : 'success')
    const set = new Map([['progressReport', String(++this.#writeCount)]])
    tx.pending = undefined
    if (hasReadClaim) tx.getPendingChanges().readSwitches.set('a', claimedSwitch.changedAt)
    const reply = await this.#writeFenced(run, 'commit', () =>
      tx.commit({ cursor: tx.cursor, action, set, deleted: [] }, 10),
    )
    if (!reply) return
    assert.equal(reply.result === 'cancelled', model.cancelRequested && !knowsOfCancel)
    if (reply.result === 'cancelled') return void this.#coverage.add('cancel before a commit')
    model.storedValue = this.#writeCount
    if (hasReadClaim) model.readSwitch('a', claimedSwitch.changeCount)
    if (hasReadClaim && model.getChangeCount('a') > claimedSwitch.changeCount)
      this.#coverage.add('change after the claim')
    if (action.type === 'sleep') {
      model.retry(nextStep.wakeSwitches, action.after === undefined ? undefined : this.#hour + action.after / hourMs)
      if (model.status === 'queued') this.#coverage.add('rerun at once')
    } else if (action.type !== 'continue') {
      model.setStatus({ finish: action.status, markStuck: 'stuck', enqueue: 'queued' }[action.type])
    }
  }

  async loseLease(index) {
    const lease = this.#selectRun(index * 2)?.lease
    if (!lease) return
    await lease.renew(-1)
    await runMaintenanceTask(this.#store, 0, 'reclaim')
    for (const model of this.#models.values()) if (model.currentRun?.lease === lease) model.setStatus('queued')
  }

  async setSwitch(index, name, value, eventId, version) {
    const [txId, model] = this.#selectTransaction(index)
    const values = await readLiveSummary(this.#store, txId)
    const result = await setSwitch(this.#engine, txId, { name, value, eventId, version }, {})
    assert.deepEqual(result, model.setSwitch(name, value, eventId, version))
    if (!values) this.#coverage.add('write to an evicted transaction')
    else if (result.woke && isOffloaded(values)) this.#coverage.add('deep sleeper woken')
  }

  async getSwitch(index, name) {
    const [txId, model] = this.#selectTransaction(index)
    assert.equal((await getSwitch(this.#engine, txId, name, {})) ?? null, model.getSwitch(name))
  }

  async watch(index) {
    const [txId, model] = this.#selectTransaction(index)
    if (isFinal(model.status) || model.status === 'stuck') return
    const replyQueue = generateId()
    await watchTransaction(this.#store, txId, { replyQueue, waitMs: hourMs })
    this.#longPolls.push({ replyQueue, model })
  }

  async control(index, action) {
    const [txId, model] = this.#selectTransaction(index)
    const isAccepted = (await tryAction(this.#engine, txId, {}, { action, note: '"note"' })) === undefined
    if (action === 'cancel') return assert.equal(isAccepted, model.cancel())
    const allowedStatuses = { wake: ['sleeping'], resume: ['stuck'], abort: ['sleeping', 'stuck'] }[action]
    assert.equal(isAccepted, allowedStatuses.includes(model.status))
    if (isAccepted) model.setStatus(action === 'abort' ? 'aborted' : 'queued')
  }

  async advanceHour() {
    await advanceClock(this.#engine, hourMs)
    await runMaintenanceTask(this.#store, 0, 'wakeDue')
    this.#hour++
    for (const model of this.#models.values()) if (model.wakeHour < this.#hour) model.setStatus('queued')
  }

  /** An attempt that is not recorded is left to its lease. */
  async deliverWebhooks(isRecorded) {
    await advanceClock(this.#engine, 2)
    const limits = { leaseMs: 1, capacity: 10, maxPerPartition: 10, inFlightByPartition: new Map() }
    const { notifications } = await claimNotifications(this.#store, 0, createHeartbeat('webhooks'), limits)
    for (const notification of isRecorded ? notifications : []) {
      const model = this.#models.get(notification.id)
      assert.equal(model.webhookStatus, 'pending')
      assert(await recordAttempt(this.#store, 0, 'webhooks', notification, { outcome: 'delivered', startedAt: 0 }))
      model.webhookStatus = 'delivered'
    }
  }

  /** An archiver claims what is due, and may be suspended before it saves that. */
  async claimSave(continues) {
    await advanceClock(this.#engine, 10_001)
    const heartbeat = { worker: 'archiver', sequence: 1, mode: 'work' }
    const work = await claimArchiveWork(this.#store, 0, heartbeat, { restoreCount: 0, saveCount: 10 })
    if (work.batchIds.length + work.snapshots.length === 0) return
    if (work.batchIds.length > 0) this.#coverage.add('finish without a read')
    this.#saves.push(work)
    if (continues) await this.save(0)
  }

  async save(index) {
    const work = selectRecent(this.#saves, index)
    const wereLatest = work ? await saveToArchive(this.#engine, this.#store, 0, work) : []
    if (wereLatest.includes(false)) this.#coverage.add('late archiver')
  }

  async evict() {
    await runMaintenanceTask(this.#store, 0, 'evict')
  }

  /** A restorer reads the archive, and may be suspended before it writes to Redis. */
  async fetchRecord(index, continues) {
    const [txId] = this.#selectTransaction(index)
    const { status, token } = await beginRestore(this.#store, txId)
    if (status === 'resident') return
    const [snapshot] = await (await this.#engine.archive()).readRecords([txId], Infinity)
    this.#fetched.push({ snapshot, token })
    if (continues) await this.restoreRecord(0)
  }

  async restoreRecord(index) {
    const { snapshot, token } = selectRecent(this.#fetched, index) ?? {}
    if (!snapshot) return
    const isLate = this.#sequences.get(snapshot.get('txId')) > Number(snapshot.get('sequenceOfUpdate'))
    if (isLate) this.#coverage.add('late restorer')
    await restoreSnapshot(this.#store, snapshot, token)
  }

  async assertMatchesModel() {
    const engine = this.#engine
    const checks = [...this.#models].map(async ([txId, model]) => {
      const [state, { metadata }] = await Promise.all([readState(engine, txId), readSummary(engine, txId, {})])
      const { transactionData, retry, progressReport, webhook, switches } = state
      const view = {
        status: transactionData.status,
        cancelRequested: transactionData.cancelRequested,
        wakeSwitches: [retry.wakeSwitch ?? []].flat(),
        hasTimer: retry.wakeTime !== null,
        storedValue: progressReport,
        webhookStatus: webhook.status,
        switches,
      }
      assert.deepEqual(view, model.getView())
      assert(metadata.sequenceOfUpdate >= (this.#sequences.get(txId) ?? 0), 'A sequence decreased')
      this.#sequences.set(txId, metadata.sequenceOfUpdate)
    })
    const inspection = inspectStores(engine, { isQuiet: true, withoutArchive: true })
    const [{ faults }] = await Promise.all([inspection, ...checks, this.#assertLongPollReplies()])
    assert.deepEqual(faults, [])
  }

  async #assertLongPollReplies() {
    const completed = this.#longPolls.filter(({ model }) => isFinal(model.status) || model.status === 'stuck')
    this.#longPolls = this.#longPolls.filter((longPoll) => !completed.includes(longPoll))
    for (const { replyQueue, model } of completed) {
      const key = this.#store.getKey(0, `replies:${String(replyQueue)}`)
      const replies = await this.#store.connection.send((client) => client.lrange(key, 0, -1), 5000)
      assert.match(replies.join(), new RegExp(model.status), 'A long poll had no reply')
      this.#coverage.add('long poll reply')
    }
  }

  /** From any state, working workers finish every transaction, deliver its result and evict it. */
  async drain() {
    const models = [...this.#models.values()]
    for (let round = 0; models.some(({ status }) => !isFinal(status)); round++) {
      assert(round < 10, 'A transaction never finishes')
      for (const index of models.keys()) {
        await this.control(index, 'cancel')
        await this.control(index, selectRecent(models, index).status === 'stuck' ? 'resume' : 'wake')
      }
      await this.claim(3)
      while (this.#selectRun(0)) await this.commit(0, { type: 'finish' })
    }
    for (let round = 0; round < 2; round++) {
      await this.advanceHour()
      await this.deliverWebhooks(true)
    }
    await this.claimSave(true)
    await this.evict()
    await this.assertMatchesModel()
    for (const [txId, model] of this.#models) {
      assert.notEqual(model.webhookStatus, 'pending')
      assert((await readTransaction(this.#engine, txId)).isArchived, `${txId} was not archived`)
      assert.equal(await readLiveSummary(this.#store, txId), undefined, `${txId} stays in Redis`)
    }
  }
}
