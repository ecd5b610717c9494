import type { App } from '../definition/app.ts'
import { buildSummary, type SummaryValues } from '../model/summary.ts'
import { isFinal } from '../model/views.ts'
import type { Engine } from '../operations/engine.ts'
import type { Invocation } from '../operations/options.ts'
import type { AttemptResult, Notification } from '../redis/scripts/notifications.ts'
import { processEventRecord } from './event-hook.ts'
import { callHook, getRetryDelayMs, hookTimeoutMs } from './hook-timing.ts'
import { serveNotifications } from './notifications.ts'

/** Each hook may open a socket, and Lambda allows 1,024 file descriptors. */
const maxConcurrentAttempts = 256

/** Each hook gets a summary of its own, which it may change. */
async function callPipelineHooks(app: App, values: SummaryValues): Promise<void> {
  const { transactionType, status } = buildSummary(values).metadata
  const pipeline = app.pipelines.get(transactionType)
  if (!pipeline && isFinal(status)) {
    throw new Error(
      `The pipeline "${transactionType}" is not deployed; list it in childPipelines until its hooks have run`,
    )
  }
  try {
    await pipeline?.onChange?.(buildSummary(values))
  } finally {
    if (isFinal(status)) await pipeline?.onComplete?.(buildSummary(values))
  }
}

/** Calls the app's onChange, onComplete and onUnhandled, until each has returned without throwing. */
export function runHooks(
  engine: Engine,
  app: App,
  { nodeGroup, shard }: { nodeGroup: string; shard: number },
  invocation: Invocation,
): Promise<void> {
  async function attempt({ id, retryCount, subject }: Notification): Promise<AttemptResult> {
    try {
      if (subject.type === 'event') return await processEventRecord(engine, app, { id, retryCount }, subject)
      await callHook(engine, id, `The hook of ${id}`, () => callPipelineHooks(app, subject.summary))
      return { outcome: 'delivered' }
    } catch (error) {
      engine.options.log.error('A hook threw, and will be called again', { id, retryCount, error })
      return { outcome: 'retry', waitMs: getRetryDelayMs(retryCount) }
    }
  }

  const pool = { name: `hooks:${nodeGroup}`, shard, attemptTimeoutMs: hookTimeoutMs, maxConcurrentAttempts, attempt }
  return serveNotifications(engine, pool, invocation)
}
