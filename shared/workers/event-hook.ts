import type { App } from '../definition/app.ts'
import { parseJson } from '../model/json.ts'
import type { UnhandledEvent } from '../model/requests.ts'
import type { Engine } from '../operations/engine.ts'
import { expireBufferedEvent } from '../operations/events.ts'
import { saveUnhandledEvent, type UnhandledEventReport } from '../operations/unhandled-events.ts'
import type { AttemptResult, EventSubject, Notification } from '../redis/scripts/notifications.ts'
import { callHook, getRetryDelayMs, hookTimeoutMs, withTimeout } from './hook-timing.ts'

/** The longest that an unresponsive Postgres delays `onUnhandled`. With `hookTimeoutMs`, it must fit in the lease. */
const saveTimeoutMs = 2000
const maxSaveRetryDelayMs = 60_000

type SaveOutcome = 'saved' | 'repeat' | 'failed'

async function trySave(engine: Engine, report: UnhandledEventReport): Promise<SaveOutcome> {
  try {
    const isFirstDelivery = await withTimeout(saveUnhandledEvent(engine, report), saveTimeoutMs, 'The insert')
    return isFirstDelivery ? 'saved' : 'repeat'
  } catch (error) {
    engine.options.log.error('Failed to save an unhandled event to Postgres; retrying', { id: report.id, error })
    return 'failed'
  }
}

/** Returns false if `onUnhandled` threw or timed out. */
async function tryCallHook(engine: Engine, app: App, { id, event, reason }: UnhandledEventReport): Promise<boolean> {
  const { log } = engine.options
  const { webhook, eventId, txId } = event
  log.warn('A provider event was not handled', {
    webhook,
    switch: event.switch,
    event: event.event,
    eventId,
    txId,
    reason,
  })
  try {
    await callHook(engine, txId, 'onUnhandled', () => app.webhooks.get(webhook)?.onUnhandled?.(event, reason))
    return true
  } catch (error) {
    log.error('A hook threw, and will be called again', { id, error })
    return false
  }
}

/**
 * Makes one attempt at the notification of an event record. An unhandled event is saved to Postgres and then passed to
 * `onUnhandled`. If only one of the two succeeds, the record's `progress` stores which, and only the other is retried.
 */
export async function processEventRecord(
  engine: Engine,
  app: App,
  { id, retryCount }: Pick<Notification, 'id' | 'retryCount'>,
  subject: EventSubject,
): Promise<AttemptResult> {
  const { reason, referenceDigest, unhandledTime, txId, progress, json } = subject
  if (referenceDigest) {
    // This deletes the record or enqueues a newer notification for it, so the outcome does not delete it.
    await withTimeout(expireBufferedEvent(engine, referenceDigest, id), hookTimeoutMs, `Expiring the event ${id}`)
    return { outcome: 'retry', waitMs: getRetryDelayMs(retryCount) }
  }

  const report = {
    id,
    event: { ...(parseJson(json) as UnhandledEvent), ...(txId && { txId }) },
    reason,
    unhandledTime,
  }
  const saveOutcome = progress === 'saved' ? 'saved' : await trySave(engine, report)
  if (saveOutcome === 'repeat') return { outcome: 'delivered' }
  const isNotified = progress === 'notified' || (await tryCallHook(engine, app, report))
  const waitMs = getRetryDelayMs(retryCount)
  if (saveOutcome === 'failed') {
    return { outcome: 'retry', waitMs: Math.min(waitMs, maxSaveRetryDelayMs), comment: isNotified ? 'notified' : '' }
  }
  return isNotified ? { outcome: 'delivered' } : { outcome: 'retry', waitMs, comment: 'saved' }
}
