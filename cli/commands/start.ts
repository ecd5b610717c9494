import { CommandError } from './exit.ts'
import { readJsonArgument, parseTime } from './input.ts'
import { printCells, printJson, createStatusCell } from './output.ts'
import type { Stack, StackOptions } from './stack.ts'
import { startFromFile } from './start-batch.ts'
import { setExitCodeForStatus, pollUntilFinalOrStuck, parseTimeout, createChangePrinter } from './watch.ts'

export interface StartOptions extends StackOptions {
  file?: string
  batch?: string
  externalIdField?: string
  externalId?: string
  webhook?: string
  progressReports?: boolean
  startAt?: string
  wait?: boolean
  timeout?: string
}

export async function start(stack: Stack, options: StartOptions, type: string, data?: string): Promise<void> {
  const { owner, externalId, webhook, progressReports } = options
  const timeoutMs = parseTimeout(options.timeout)
  const client = owner === undefined ? stack.startClient : stack.client
  const metadata = { externalId, webhook, progressReports, startAt: parseTime(options.startAt, '--start-at', 1) }
  const { batch: file, externalIdField, json: isJson = false } = options
  if (file !== undefined || externalIdField !== undefined) {
    if (file === undefined || externalIdField === undefined || data !== undefined) {
      throw new CommandError('usage', '--batch and --external-id-field go together, and without data')
    }
    return startFromFile(client, { file, transactionType: type, externalIdField, owner, metadata, isJson })
  }
  let summary = await client.start({
    owner,
    transactionType: type,
    data: await readJsonArgument(data, options.file, 'The data'),
    metadata,
  })

  const { txId, status } = summary.metadata
  if (!options.json) printCells(txId, options.wait ? '' : createStatusCell(status))
  if (options.wait) {
    summary = await pollUntilFinalOrStuck(
      stack.client,
      summary,
      timeoutMs,
      options.json ? undefined : createChangePrinter(stack.client),
    )
    setExitCodeForStatus(summary)
  }
  if (options.json) printJson(summary)
}
