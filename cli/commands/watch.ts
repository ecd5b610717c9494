import { setTimeout as sleep } from 'node:timers/promises'
import { isFinalOrStuck } from '../../shared/client/create-client.ts'
import { type Client, isFinal, type Summary } from '../../shared/client/index.ts'
import { formatHeadline } from '../../shared/operator/format.ts'
import { toJson } from '../../shared/model/json.ts'
import { exitCodes } from './exit.ts'
import { parseDuration } from './input.ts'
import { truncate, print, printCells, printJson, createStatusCell, printWarning } from './output.ts'
import { resolveTxId, type Stack, type StackOptions, readStateIfAllowed } from './stack.ts'

type OnChange = (summary: Summary) => void | Promise<void>

const maxPollSeconds = 20
/** Limits the request rate: each observed change costs two requests. */
const pollIntervalMs = 100

export function parseTimeout(timeout: string | undefined): number {
  return timeout === undefined ? Infinity : parseDuration(timeout, '--timeout')
}

/** Returns the summary once the transaction is final or stuck, or the latest summary after `timeoutMs`. */
export async function pollUntilFinalOrStuck(
  client: Client,
  initialSummary: Summary,
  timeoutMs: number,
  onChange?: OnChange,
): Promise<Summary> {
  const deadline = Date.now() + timeoutMs
  let summary = initialSummary
  await onChange?.(summary)
  while (!isFinalOrStuck(summary) && Date.now() < deadline) {
    const { txId, sequenceOfUpdate } = summary.metadata
    if (onChange) await sleep(pollIntervalMs)
    const timeout = Math.min(maxPollSeconds, Math.max(1, deadline - Date.now()) / 1000)
    summary = await client.status(txId, { poll: 'long', after: onChange && sequenceOfUpdate, timeout })
    if (summary.metadata.sequenceOfUpdate > sequenceOfUpdate) await onChange?.(summary)
  }
  return summary
}

/** Creates a callback that prints a line when the description changes, and the result at the end. */
export function createChangePrinter(client: Client): OnChange {
  let previousLine: string | undefined
  let flowFrom = 0
  return async (summary) => {
    const { txId, status, completionNote, lastUpdated } = summary.metadata
    // Only the newest flow entry is needed until the end, so earlier entries are not read again.
    const state = await readStateIfAllowed(client, txId, isFinalOrStuck(summary) ? 0 : flowFrom)
    flowFrom = state?.flow.at(-1)?.i ?? flowFrom
    // The state is newer than `summary`; the next summary reports the change.
    if (state && state.transactionData.status !== status && !isFinalOrStuck(summary)) return
    const progress = isFinalOrStuck(summary) || summary.progressReport === null ? null : toJson(summary.progressReport)
    const error = status !== 'running' && state?.current.error?.split('\n')[0]
    const text = [
      ...new Set([state && formatHeadline(state), isFinalOrStuck(summary) && completionNote, error, progress]),
    ]
      .filter(Boolean)
      .map((part) => truncate(String(part), 200))
      .join(' · ')
    if (previousLine !== status + text) printCells(lastUpdated, createStatusCell(status, 9), text)
    previousLine = status + text
    if (isFinal(status) && summary.data !== null) print(toJson(summary.data))
  }
}

export function setExitCodeForStatus({ metadata: { txId, status } }: Summary): void {
  if (status === 'stuck') process.exitCode = exitCodes.stuck
  else if (isFinal(status)) process.exitCode = status === 'success' ? 0 : exitCodes.unsuccessful
  else {
    printWarning(`txyard: Timed out waiting for ${txId}, which is still ${status}`)
    process.exitCode = exitCodes.timeout
  }
}

export async function watch(
  { client }: Stack,
  options: StackOptions & { timeout?: string },
  id: string,
): Promise<void> {
  const timeoutMs = parseTimeout(options.timeout)
  const initialSummary = await client.status(await resolveTxId(client, id, options.owner))
  setExitCodeForStatus(
    await pollUntilFinalOrStuck(
      client,
      initialSummary,
      timeoutMs,
      options.json ? printJson : createChangePrinter(client),
    ),
  )
}
