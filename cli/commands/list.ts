import { listPages } from '../../shared/operator/pages.ts'
import { formatRelativeTime } from '../../shared/operator/format.ts'
import type { Status, Summary, WebhookStatus } from '../../shared/model/views.ts'
import { parseFilter, type FilterOptions } from './input.ts'
import { type Cell, createStatusCell, truncate } from './output.ts'
import { type PageOptions, printPages } from './pages.ts'
import type { Stack } from './stack.ts'

export interface ListOptions extends PageOptions, FilterOptions {
  status?: Status
  webhook?: WebhookStatus
  externalId?: string
  reference?: string
}

function formatRow({ metadata }: Summary): Cell[] {
  return [
    metadata.txId,
    truncate(metadata.externalId ?? '-', 40),
    createStatusCell(metadata.status),
    metadata.transactionType,
    metadata.owner,
    formatRelativeTime(Date.parse(metadata.startTime), Date.now()),
    truncate(metadata.completionNote ?? '', 50),
  ]
}

export async function list({ client }: Stack, options: ListOptions): Promise<void> {
  const { status, webhook: webhookStatus, externalId, reference } = options
  const filter = { ...parseFilter(options), status, webhookStatus, externalId, reference }
  await printPages(options, {
    noun: 'transaction',
    headers: ['TXID', 'EXTERNAL ID', 'STATUS', 'TYPE', 'OWNER', 'STARTED', 'NOTE'],
    formatRow,
    listPages: (maxCount) => listPages(client, filter, maxCount),
  })
}
