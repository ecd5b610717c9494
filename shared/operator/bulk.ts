import { ApiError, type Client } from '../client/index.ts'
import { type Filter, listPages } from './pages.ts'
import { formatCount } from './format.ts'

/** The filter that selects the targets of each bulk action. */
export const bulkTargetFilters = {
  resume: { status: 'stuck' },
  redeliver: { webhookStatus: 'failed' },
} as const satisfies Record<string, Filter>

export type BulkAction = keyof typeof bulkTargetFilters

export interface BulkOutcome {
  done: string[]
  failures: { txId: string; message: string }[]
}

const concurrency = 8

/** Lists all targets before any is acted on, so a transaction that fails again immediately is not processed twice. */
export async function listTargets(
  client: Client,
  action: BulkAction,
  filter: Filter,
  onProgress?: (foundCount: number) => void,
): Promise<string[]> {
  const txIds: string[] = []
  for await (const page of listPages(client, { ...filter, ...bulkTargetFilters[action] })) {
    txIds.push(...page.map((summary) => summary.metadata.txId))
    onProgress?.(txIds.length)
  }
  return txIds
}

/**
 * Applies `action` to each of `txIds`, continuing after `wrong_status` and `not_found`. Any other error, such as an
 * outage, would affect all of them, so it stops the run, as does `signal`. Transactions in neither list of the outcome
 * were not attempted.
 */
export async function runBulk(
  client: Client,
  action: BulkAction,
  txIds: readonly string[],
  onProgress: (attemptedCount: number) => void,
  signal?: AbortSignal,
): Promise<BulkOutcome> {
  const outcome: BulkOutcome = { done: [], failures: [] }
  const pendingTxIds = txIds.values()
  let isStopped = false
  async function processPending(): Promise<void> {
    for (const txId of pendingTxIds) {
      if (isStopped || signal?.aborted) return
      try {
        await client[action](txId)
        outcome.done.push(txId)
      } catch (error) {
        outcome.failures.push({ txId, message: (error as Error).message })
        isStopped ||= !(error instanceof ApiError && (error.code === 'wrong_status' || error.code === 'not_found'))
      }
      onProgress(outcome.done.length + outcome.failures.length)
    }
  }
  await Promise.all(Array.from({ length: concurrency }, processPending))
  return outcome
}

/** Formats `outcome`, for example `Resumed 40 of 45 transactions; 2 failed; 3 not attempted`. */
export function describeOutcome(action: BulkAction, { done, failures }: BulkOutcome, total: number): string {
  const unattemptedCount = total - done.length - failures.length
  return [
    `${action === 'resume' ? 'Resumed' : 'Queued the webhook of'} ${done.length} of ${formatCount(total, 'transaction')}`,
    ...(failures.length > 0 ? [`${failures.length} failed`] : []),
    ...(unattemptedCount > 0 ? [`${unattemptedCount} not attempted`] : []),
  ].join('; ')
}
