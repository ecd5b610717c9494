import { toJson } from '../model/json.ts'
import { computeRetryDelay } from '../model/retry-delay.ts'
import { buildSummary, formatIsoTime } from '../model/summary.ts'
import type { Engine } from '../operations/engine.ts'
import type { Invocation } from '../operations/options.ts'
import type { AttemptResult, Notification, TransactionSubject } from '../redis/scripts/notifications.ts'
import { createSender, maxConcurrentDeliveries } from '../webhooks/outbound/sender.ts'
import { deriveOwnerSecret } from '../webhooks/signing.ts'
import { serveNotifications } from './notifications.ts'

const attemptTimeoutMs = 15_000

/** Sends a shard's result webhooks. */
export async function runDelivery(engine: Engine, { shard }: { shard: number }, invocation: Invocation): Promise<void> {
  const { allowedWebhookHosts, webhookSecrets, log } = engine.options
  const sender = createSender({ allowedHosts: allowedWebhookHosts, timeoutMs: attemptTimeoutMs })

  async function attempt(notification: Notification, retriesMs: readonly number[]): Promise<AttemptResult> {
    const { id: txId, eventNumber, retryCount } = notification
    const { url, eventType, eventTime, summary: values } = notification.subject as TransactionSubject
    const summary = buildSummary(values)
    const secrets = (await webhookSecrets()).map((master) => deriveOwnerSecret(master, summary.metadata.owner))
    const id = `msg_${txId.slice(3)}_${eventType === 'complete' ? eventType : eventNumber}`
    const body = toJson({ ...summary, eventType, eventTime: formatIsoTime(eventTime) })
    const { outcome, comment, retryAfterMs = 0 } = await sender.send({ url, id, body, secrets })
    if (outcome === 'delivered') return { outcome, comment }
    if (outcome === 'gone' || retryCount >= retriesMs.length) {
      log.warn('A result webhook failed, and is not attempted again', { txId, comment })
      return { outcome: 'failed', comment }
    }
    return { outcome: 'retry', comment, waitMs: Math.max(computeRetryDelay(retriesMs, retryCount + 1), retryAfterMs) }
  }

  try {
    await serveNotifications(
      engine,
      { name: 'webhooks', shard, attemptTimeoutMs, maxConcurrentAttempts: maxConcurrentDeliveries, attempt },
      invocation,
    )
  } finally {
    await sender.close()
  }
}
