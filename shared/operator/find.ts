import { ApiError, type Client } from '../client/index.ts'
import { limits } from '../model/limits.ts'
import type { Summary } from '../model/views.ts'

function isTxId(text: string): boolean {
  return /^tx-[0-9a-f]{40}$/i.test(text)
}

/**
 * Finds the transactions whose txId, externalId or reference is `text`, newest first. If there is no exact match, it
 * retries without surrounding whitespace, which usually comes from pasting.
 */
export async function findTransactions(client: Client, text: string, owner?: string): Promise<Summary[]> {
  for (const id of new Set([text, text.trim()])) {
    const matches = id === '' || /\p{Cc}/u.test(id) ? [] : await findExactMatches(client, id, owner)
    if (matches.length > 0) return matches
  }
  return []
}

async function findExactMatches(client: Client, id: string, owner: string | undefined): Promise<Summary[]> {
  if (isTxId(id)) {
    try {
      const summary = await client.status(id.toLowerCase())
      if (owner === undefined || owner === summary.metadata.owner) return [summary]
    } catch (error) {
      // A txId is also a valid externalId, for example that of a refund.
      if (!(error instanceof ApiError && error.code === 'not_found')) throw error
    }
  }
  const pages = await Promise.all(
    [{ externalId: id }, { reference: id }].map((filter) => client.list({ ...filter, owner, limit: limits.listLimit })),
  )
  const byTxId = new Map(pages.flatMap((page) => page.transactions).map((summary) => [summary.metadata.txId, summary]))
  return [...byTxId.values()].toSorted((a, b) => b.metadata.startTime.localeCompare(a.metadata.startTime))
}
