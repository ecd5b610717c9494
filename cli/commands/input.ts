import { createReadStream } from 'node:fs'
import { TextDecoder } from 'node:util'
import { limits } from '../../shared/model/limits.ts'
import type { Filter } from '../../shared/operator/pages.ts'
import { toMs, toTime } from '../../shared/model/duration.ts'
import { formatBytes, parseUntrustedJson } from '../../shared/model/json.ts'
import { CommandError } from './exit.ts'

/** Allows for indentation and UTF-16. The server enforces the limit on the value itself. */
export const maxInputBytes = 16 * limits.valueBytes

async function readBytes(file: string, label: string): Promise<Buffer> {
  const chunks: Buffer[] = []
  let byteCount = 0
  try {
    for await (const chunk of (file === '-' ? process.stdin : createReadStream(file)) as AsyncIterable<Buffer>) {
      chunks.push(chunk)
      if ((byteCount += chunk.length) > maxInputBytes) break
    }
  } catch (error) {
    throw new CommandError('usage', `Cannot read ${label}: ${(error as Error).message}`)
  }
  if (byteCount <= maxInputBytes) return Buffer.concat(chunks)
  throw new CommandError('usage', `${label} is too large; a value's limit is ${formatBytes(limits.valueBytes)} of JSON`)
}

/** Windows PowerShell redirects output as UTF-16. */
export function createInputDecoder(firstBytes: Buffer): TextDecoder {
  return new TextDecoder(firstBytes[0] === 0xff && firstBytes[1] === 0xfe ? 'utf-16le' : 'utf-8', { fatal: true })
}

/** Reads JSON from `file`, or from stdin if `file` is `-`. */
export async function readJson(file: string): Promise<unknown> {
  const label = file === '-' ? 'stdin' : file
  const bytes = await readBytes(file, label)
  let text: string
  try {
    text = createInputDecoder(bytes).decode(bytes)
  } catch {
    throw new CommandError('usage', `${label} is not UTF-8 text`)
  }
  return parseUntrustedJson(text, label)
}

/** Parses the JSON in `argument` (stdin if it is `-`) or in `file`. Returns undefined if neither is given. */
export async function readJsonArgument(
  argument: string | undefined,
  file: string | undefined,
  label: string,
): Promise<unknown> {
  if (argument === undefined) return file === undefined ? undefined : readJson(file)
  if (file !== undefined) throw new CommandError('usage', `${label} and --file cannot both be given`)
  return argument === '-' ? readJson('-') : parseUntrustedJson(argument, label)
}

/** Parses a duration. A number without a unit is rejected, because it could mean seconds or milliseconds. */
export function parseDuration(text: string, flag: string): number {
  if (/^\d+$/.test(text)) throw new CommandError('usage', `${flag} requires a unit, such as ${text}s or ${text}m`)
  return toMs(text, flag)
}

/** Parses an absolute time, or a duration after (`direction` 1) or before (`direction` -1) the current time. */
export function parseTime(text: string | undefined, flag: string, direction: 1 | -1): number | undefined {
  if (text === undefined) return undefined
  if (/^\d{10,}$/.test(text)) return toTime(Number(text), flag)
  return /^\d{4}-/.test(text) ? toTime(text, flag) : Date.now() + direction * parseDuration(text, flag)
}

export interface FilterOptions {
  owner?: string
  type?: string
  from?: string
  to?: string
  parent?: string
}

export function parseFilter({ owner, type, from, to, parent }: FilterOptions): Filter {
  return { owner, transactionType: type, parent, from: parseTime(from, '--from', -1), to: parseTime(to, '--to', -1) }
}
