import type { State, Summary } from '../../shared/client/index.ts'
import { readFullState } from '../../shared/operator/pages.ts'
import { buildTimeline } from '../../shared/operator/timeline.ts'
import {
  formatCount,
  describeAction,
  formatRelativeTime,
  formatDuration,
  describeState,
} from '../../shared/operator/format.ts'
import { toJson } from '../../shared/model/json.ts'
import { type Cell, truncate, print, printCells, printJson, printTable, createStatusCell } from './output.ts'
import { resolveTxId, type Stack, type StackOptions, readStateIfAllowed } from './stack.ts'

const defaultStepCount = 20

/** Truncates long text unless `--full` is set. */
type TextFormatter = (text: string) => string

function printSection(headers: string[], rows: Cell[][]): void {
  if (rows.length > 0) print()
  printTable(headers, rows)
}

function printFields(summary: Summary, state: State | undefined, formatText: TextFormatter): void {
  const { metadata, progressReport, data } = summary
  const formatJson = (value: unknown): string | undefined => (value == null ? undefined : formatText(toJson(value)))
  const { status, comment, nextAttempt } = state?.webhook ?? {}
  const delivery = [status, comment, nextAttempt && `next attempt ${formatRelativeTime(nextAttempt, Date.now())}`]
  const fields = {
    txId: metadata.txId,
    externalId: metadata.externalId,
    type: metadata.transactionType,
    owner: metadata.owner,
    parent: state?.parent,
    references: formatText(state?.references.join(', ') ?? ''),
    started: metadata.startTime,
    ended: metadata.completionTime,
    webhook: [state?.transactionData.metadata.webhook, ...delivery].filter(Boolean).join(' · '),
    input: formatJson(state?.transactionData.transactionInput),
    progress: formatJson(progressReport),
    output: formatJson(data),
  }
  print()
  for (const [label, value] of Object.entries(fields)) {
    if (value) printCells({ text: label.padEnd(10), style: 'gray' }, value)
  }
}

function printSteps(state: State, full: boolean): void {
  const rows = buildTimeline(state)
  const visibleRows = full ? rows : rows.slice(-defaultStepCount)
  printSection(
    ['STEP', 'STATUS', 'DURATION', 'NOTE'],
    visibleRows.map(({ entry, depth, name, status, end }) => [
      '  '.repeat(depth) + name + (entry.undoes === undefined ? '' : ` (${entry.phase})`),
      createStatusCell(status),
      formatDuration((end ?? Date.now()) - entry.ts1),
      truncate(
        [
          entry.note,
          entry.failedAttempts > 0 && formatCount(entry.failedAttempts, 'error'),
          entry.error?.split('\n')[0],
        ]
          .filter(Boolean)
          .join(' · '),
        100,
      ),
    ]),
  )
  if (visibleRows.length < rows.length)
    print(`${formatCount(rows.length - visibleRows.length, 'earlier row')} omitted; see --full`)
}

export async function status({ client }: Stack, options: StackOptions & { full?: boolean }, id: string): Promise<void> {
  const { full = false } = options
  const txId = await resolveTxId(client, id, options.owner)
  if (options.json) return printJson(await (full ? readFullState(client, txId) : client.status(txId)))

  const [summary, state] = await Promise.all([client.status(txId), readStateIfAllowed(client, txId)])
  const formatText: TextFormatter = (text) => (full ? text : truncate(text, 200))
  if (!state) {
    printCells(createStatusCell(summary.metadata.status), formatText(summary.metadata.completionNote ?? ''))
    return printFields(summary, state, formatText)
  }

  const { headline, details, error } = describeState(state, Date.now())
  printCells(createStatusCell(state.transactionData.status), { text: headline, style: 'bold' })
  print(details.map(formatText).join(' · '))
  for (const line of error?.split('\n', full ? undefined : 1) ?? [])
    printCells({ text: formatText(line), style: 'red' })
  printFields(summary, state, formatText)
  printSteps(state, full)
  printSection(
    ['SWITCH', 'VALUE', ''],
    Object.entries(state.switches).map(([name, { value, unacknowledged }]) => [
      name,
      truncate(toJson(value), 80),
      unacknowledged ? 'unacknowledged' : '',
    ]),
  )
  printSection(
    ['HISTORY', ''],
    state.history.map((entry) => [new Date(entry.time).toISOString(), describeAction(entry)]),
  )
}
