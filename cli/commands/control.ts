import type { Client, Summary } from '../../shared/client/index.ts'
import { type BulkAction, describeOutcome, listTargets, runBulk } from '../../shared/operator/bulk.ts'
import { CommandError, exitCodes } from './exit.ts'
import { parseFilter, type FilterOptions, readJsonArgument } from './input.ts'
import { print, printCells, printJson, type Progress, startProgress, createStatusCell, printWarning } from './output.ts'
import { resolveTxId, type Stack, type StackOptions } from './stack.ts'

export interface BulkOptions extends StackOptions, FilterOptions {
  all?: boolean
  dryRun?: boolean
}

const resultLabels = {
  wake: 'Woken',
  resume: 'Resumed',
  skip: 'Step skipped',
  cancel: 'Cancel accepted',
  abort: 'Aborted',
  redeliver: 'Webhook queued',
}

function printResult(action: keyof typeof resultLabels, summary: Summary, { json }: StackOptions): void {
  if (json) printJson(summary)
  else printCells(`${resultLabels[action]}:`, summary.metadata.txId, createStatusCell(summary.metadata.status))
}

function createSingleCommand(action: 'wake' | 'cancel') {
  return async ({ client }: Stack, options: StackOptions, id: string): Promise<void> =>
    printResult(action, await client[action](await resolveTxId(client, id, options.owner)), options)
}

async function resolveTargets(
  client: Client,
  action: BulkAction,
  options: BulkOptions,
  ids: string[],
  progress: Progress,
): Promise<string[]> {
  if (Boolean(options.all) === ids.length > 0) {
    throw new CommandError('usage', `Specify the transactions to ${action} or --all, but not both`)
  }
  if (options.all)
    return listTargets(client, action, parseFilter(options), (foundCount) => progress.show(`Found ${foundCount}`))
  if (options.type ?? options.from ?? options.to ?? options.parent) {
    throw new CommandError('usage', '--type, --from, --to and --parent require --all')
  }
  const txIds = new Set<string>()
  for (const id of ids) {
    txIds.add(await resolveTxId(client, id, options.owner))
    progress.show(`Found ${txIds.size} of ${ids.length}`)
  }
  return [...txIds]
}

function createBulkCommand(action: BulkAction) {
  return async ({ client }: Stack, options: BulkOptions, ids: string[]): Promise<void> => {
    const progress = startProgress()
    const txIds = await resolveTargets(client, action, options, ids, progress).finally(progress.clear)
    if (options.dryRun) return txIds.forEach((txId) => (options.json ? printJson({ txId }) : print(txId)))
    if (ids.length === 1) return printResult(action, await client[action](txIds[0]!), options)

    const outcome = await runBulk(client, action, txIds, (attemptedCount) =>
      progress.show(`${attemptedCount} of ${txIds.length}`),
    )
    progress.clear()
    if (outcome.done.length < txIds.length) process.exitCode = exitCodes.error
    if (options.json) return printJson({ total: txIds.length, ...outcome })
    for (const { txId, message } of outcome.failures) printWarning(`${txId}  ${message}`)
    print(describeOutcome(action, outcome, txIds.length))
  }
}

export const wake = createSingleCommand('wake')
export const cancel = createSingleCommand('cancel')
export const resume = createBulkCommand('resume')
export const redeliver = createBulkCommand('redeliver')

export async function abort({ client }: Stack, options: StackOptions & { note: string }, id: string): Promise<void> {
  printResult('abort', await client.abort(await resolveTxId(client, id, options.owner), options.note), options)
}

export interface SkipOptions extends StackOptions {
  note: string
  output?: string
  file?: string
}

export async function skip({ client }: Stack, options: SkipOptions, id: string): Promise<void> {
  const output = await readJsonArgument(options.output, options.file, '--output')
  const txId = await resolveTxId(client, id, options.owner)
  printResult('skip', await client.skip(txId, { note: options.note, output }), options)
}
