// Starts the transactions of the app's schedules. The sweeper of shard 0 runs it.
import type { Schedule } from '../definition/app.ts'
import { TxyardError } from '../model/errors.ts'
import { getSummaryValue } from '../model/summary.ts'
import { isFinal } from '../model/views.ts'
import type { Engine } from '../operations/engine.ts'
import { findExternalId } from '../operations/read.ts'
import { start } from '../operations/start.ts'
import { claimSchedules, recordSchedule, type ScheduleState } from '../redis/scripts/schedules.ts'
import { readLiveSummary } from '../redis/scripts/transactions.ts'
import { callHook } from './hook-timing.ts'

const retryMs = 30_000
const maxTimesPerClaim = 100
/** A time is never skipped for being this late, since the sweeper itself may be. */
const minCatchUpWindowMs = 60_000
/** Error codes that the same start would get again. */
const permanentCodes = new Set([
  'invalid_input',
  'invalid_request',
  'limit_exceeded',
  'too_large',
  'external_id_conflict',
])

/** An unfinished transaction is always in Redis. */
async function isUnfinished({ store }: Engine, txId: string | undefined): Promise<boolean> {
  const values = txId && (await readLiveSummary(store, txId))
  return Boolean(values && !isFinal(getSummaryValue(values, 'status')))
}

/** Resolves to the txId for `scheduledTime`, or to undefined if that time is skipped. */
async function startScheduledTime(
  engine: Engine,
  schedule: Schedule,
  scheduledTime: number,
  lastTxId: string | undefined,
): Promise<string | undefined> {
  const { name, owner, pipeline, overlap, catchUpWindowMs } = schedule
  const isoTime = new Date(scheduledTime).toISOString()
  const externalId = `schedule:${name}:${isoTime}`
  function skipTime(reason: string, error?: unknown): undefined {
    engine.options.log.warn('A scheduled time was skipped', { schedule: name, scheduledTime: isoTime, reason, error })
  }

  // An earlier claim may have started it and ended before it recorded that.
  const earlierId = await findExternalId(engine, owner, externalId)
  if (earlierId) return earlierId
  if (engine.store.clock.now() - scheduledTime > Math.max(catchUpWindowMs, minCatchUpWindowMs)) {
    return skipTime('It is older than catchUpWindow')
  }
  if (overlap === 'skip' && (await isUnfinished(engine, lastTxId))) return skipTime(`${lastTxId} has not finished`)
  const data = await callHook(engine, undefined, `The data of the schedule "${name}"`, () =>
    schedule.getData({ scheduledTime }),
  )
  const otherMutexKey = overlap === 'queue' ? `mutex=schedule:${name}` : undefined
  try {
    return (await start(engine, { owner, transactionType: pipeline, data, externalId, otherMutexKey })).metadata.txId
  } catch (error) {
    if (error instanceof TxyardError && permanentCodes.has(error.code)) return skipTime('Its start was refused', error)
    throw error
  }
}

/** Handles the times of one schedule that are due, oldest first, and records each before the next. */
async function runSchedule(engine: Engine, state: ScheduleState): Promise<void> {
  const { store, options } = engine
  const unchanged = { txId: undefined, skippedCount: 0 }
  try {
    const schedule = (await engine.app()).schedules.get(state.name)
    if (!schedule) throw new Error('This release of the app does not have it')
    for (let count = 1, isLast = false; !isLast; count++) {
      const time = schedule.findNextTime(state.handledTime)
      if (time === undefined || time > store.clock.now()) {
        await recordSchedule(store, state, { ...state, ...unchanged, nextTime: time, dueTime: time ?? Infinity })
        return
      }
      const txId = await startScheduledTime(engine, schedule, time, state.lastTxId)
      const nextTime = schedule.findNextTime(time)
      isLast = count === maxTimesPerClaim || (nextTime ?? Infinity) > store.clock.now()
      const dueTime = isLast ? (nextTime ?? Infinity) : undefined
      const progress = { handledTime: time, txId, skippedCount: txId ? 0 : 1, nextTime, dueTime }
      if (!(await recordSchedule(store, state, progress))) return
      state = { ...state, handledTime: time, ...(txId && { lastTxId: txId }) }
    }
  } catch (error) {
    options.log.error(`Failed to run the schedule "${state.name}"; it will be tried again`, { error })
    const now = store.clock.now()
    await recordSchedule(store, state, { ...state, ...unchanged, nextTime: now, dueTime: now + retryMs })
  }
}

/** Claims one batch of due schedules, and gives a job for each. */
export async function claimScheduleJobs(engine: Engine): Promise<Promise<void>[]> {
  return (await claimSchedules(engine.store)).map((state) =>
    runSchedule(engine, state).catch((error: unknown) =>
      engine.options.log.warn(`Failed to record the progress of the schedule "${state.name}"`, { error }),
    ),
  )
}
