import { formatEventTarget } from '../../shared/operator/format.ts'
import { listUnhandledEventPages } from '../../shared/operator/pages.ts'
import { toJson } from '../../shared/model/json.ts'
import type { UnhandledEventEntry, UnhandledReason } from '../../shared/model/requests.ts'
import { type Cell, truncate } from './output.ts'
import { type PageOptions, printPages } from './pages.ts'
import type { Stack } from './stack.ts'

export interface UnhandledEventsOptions extends PageOptions {
  webhook?: string
  reason?: UnhandledReason
}

function formatRow(event: UnhandledEventEntry): Cell[] {
  return [
    event.unhandledTime,
    event.webhook,
    event.reason,
    truncate(event.txId ?? formatEventTarget(event), 60),
    event.switch ?? `event ${event.event}`,
    truncate(event.eventId ?? '-', 40),
    truncate(toJson(event.value), 50),
  ]
}

export async function listUnhandledEvents({ client }: Stack, options: UnhandledEventsOptions): Promise<void> {
  const { webhook, reason } = options
  await printPages(options, {
    noun: 'unhandled event',
    headers: ['TIME', 'WEBHOOK', 'REASON', 'TARGET', 'SWITCH', 'EVENT ID', 'VALUE'],
    formatRow,
    listPages: (maxCount) => listUnhandledEventPages(client, { webhook, reason }, maxCount),
  })
}
