import { statSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import type { BatchResult, Client, StartMetadata } from '../../shared/client/index.ts'
import { errorStatus, TxyardError } from '../../shared/model/errors.ts'
import { readPath } from '../../shared/model/json-path.ts'
import { encodeValue, parseUntrustedJson } from '../../shared/model/json.ts'
import { limits } from '../../shared/model/limits.ts'
import { toId } from '../../shared/model/names.ts'
import { computeRetryDelay } from '../../shared/model/retry-delay.ts'
import { CommandError, exitCodes } from './exit.ts'
import { type Line, readLines } from './json-lines.ts'
import { print, printJson, printWarning, startProgress, waitForStdoutDrain } from './output.ts'

export interface BatchOptions {
  file: string
  transactionType: string
  externalIdField: string
  owner: string | undefined
  metadata: StartMetadata
  isJson: boolean
}

interface Row {
  lineNumber: number
  externalId: string
  data: unknown
  byteCount: number
}

/** With one more row of 1 MiB, a request stays under the API's 4 MiB. */
const maxBatchBytes = 2 * 2 ** 20
/** With this many refused rows and none accepted, the fault is in the arguments or the file's format. */
const maxInitialErrors = 20
const retryPolicy = { initialMs: 200, maxMs: 5000 }
/** How long the stack may accept no row, as when the owner is at a limit, before the command fails. */
const stallTimeoutMs = 300_000
const barWidth = 30

function parseRow({ number, text }: Line, { externalIdField, metadata }: BatchOptions): Row {
  const data = parseUntrustedJson(text, 'The line')
  const externalId = toId(readPath(data, externalIdField), `Its field "${externalIdField}"`)
  const byteCount = Buffer.byteLength(encodeValue(data, 'The line')) + (metadata.webhook?.length ?? 0) + 1024
  return { lineNumber: number, externalId, data, byteCount }
}

/** Starts one transaction for each line of a JSON Lines file, in order, holding one batch at a time. */
class BatchUpload {
  readonly #client: Client
  readonly #options: BatchOptions
  readonly #progress = startProgress()
  readonly #totalBytes: number
  #readBytes = 0
  acceptedCount = 0
  errorCount = 0

  constructor(client: Client, options: BatchOptions) {
    this.#client = client
    this.#options = options
    this.#totalBytes = options.file === '-' ? 0 : (statSync(options.file, { throwIfNoEntry: false })?.size ?? 0)
  }

  async run(): Promise<void> {
    let [rows, byteCount]: [Row[], number] = [[], 0]
    try {
      for await (const line of readLines(this.#options.file)) {
        this.#readBytes = line.readBytes
        try {
          byteCount += rows[rows.push(parseRow(line, this.#options)) - 1]!.byteCount
        } catch (error) {
          if (!(error instanceof TxyardError)) throw error
          this.#report(line.number, { error: { code: error.code, message: error.message } }, rows.length > 0)
        }
        if (rows.length < limits.batchStarts && byteCount < maxBatchBytes) continue
        await this.#sendRows(rows)
        ;[rows, byteCount] = [[], 0]
      }
      await this.#sendRows(rows)
    } finally {
      this.#progress.clear()
    }
  }

  /** Sends the rows that got a temporary error again, before any later row. */
  async #sendRows(rows: Row[]): Promise<void> {
    const { transactionType, owner, metadata } = this.#options
    for (let retryCount = 0, acceptedAt = Date.now(); rows.length > 0;) {
      const starts = rows.map(({ data, externalId }) => ({
        transactionType,
        data,
        metadata: { ...metadata, externalId },
      }))
      const { results } = await this.#client.startBatch(starts, { owner })
      const hasAccepted = results.some(({ summary }) => summary)
      const isTemporary = ({ error }: BatchResult): boolean => error !== undefined && errorStatus[error.code] >= 429
      rows = rows.filter(({ lineNumber }, index) => {
        if (!isTemporary(results[index]!)) this.#report(lineNumber, results[index]!, hasAccepted)
        return isTemporary(results[index]!)
      })
      const cause = results.find(isTemporary)?.error!.message
      this.#showProgress(cause)
      await waitForStdoutDrain()
      if (hasAccepted) [retryCount, acceptedAt] = [0, Date.now()]
      if (!cause) return
      if (Date.now() - acceptedAt > stallTimeoutMs) {
        throw new CommandError('unavailable', `Line ${rows[0]!.lineNumber}: ${cause}`, ['Running it again is safe.'])
      }
      await sleep(computeRetryDelay(retryPolicy, ++retryCount))
    }
  }

  #report(line: number, { summary, error }: BatchResult, hasOtherValidRows: boolean): void {
    if (this.#options.isJson) {
      printJson({ line, txId: summary?.metadata.txId, externalId: summary?.metadata.externalId, error })
    }
    if (!error) {
      this.acceptedCount++
      return
    }
    this.#progress.clear()
    printWarning(`Line ${line}: ${error.message}`)
    if (++this.errorCount >= maxInitialErrors && this.acceptedCount === 0 && !hasOtherValidRows) {
      throw new CommandError('usage', `Stopped after ${this.errorCount} refused lines, with none accepted`)
    }
  }

  #showProgress(waitCause: string | undefined): void {
    const share = Math.min(this.#readBytes / this.#totalBytes, 1)
    const bar = `[${'#'.repeat(Math.round(share * barWidth) || 0).padEnd(barWidth, '.')}] ${Math.floor(share * 100)}% `
    const status = `${this.acceptedCount} accepted, ${this.errorCount} refused${waitCause ? ', waiting for capacity' : ''}`
    this.#progress.show((this.#totalBytes > 0 ? bar : '') + status)
  }
}

export async function startFromFile(client: Client, options: BatchOptions): Promise<void> {
  const upload = new BatchUpload(client, options)
  try {
    await upload.run()
  } finally {
    if (!options.isJson) print(`${upload.acceptedCount} accepted, ${upload.errorCount} refused`)
  }
  if (upload.errorCount > 0) process.exitCode = exitCodes.error
}
