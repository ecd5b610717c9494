import { once } from 'node:events'
import { styleText } from 'node:util'
import Table from 'cli-table3'
import { formatStatus } from '../../shared/operator/format.ts'
import { toJson } from '../../shared/model/json.ts'

/** Escapes control and bidirectional characters. The escapes are valid in a JSON string and preserve its value. */
export function escapeControlCharacters(text: string): string {
  return text.replace(/[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu, (character) =>
    character === '\n' ? String.raw`\n` : `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  )
}

export function truncate(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1).replace(/\p{Cs}$/u, '')}…` : text
}

export function print(line = ''): void {
  console.log(escapeControlCharacters(line))
}

export function printJson(value: unknown): void {
  print(toJson(value))
}

/** Applies backpressure, so that a slow reader does not cause all output to be buffered in memory. */
export async function waitForStdoutDrain(): Promise<void> {
  if (process.stdout.writableNeedDrain) await once(process.stdout, 'drain')
}

export function printWarning(line: string): void {
  console.error(escapeControlCharacters(line))
}

type Style = Parameters<typeof styleText>[0]

/** Text to be printed in a style. */
interface Styled {
  text: string
  style: Style
}

export type Cell = string | Styled

const statusStyles: Record<string, Style> = {
  running: 'blue',
  sleeping: 'magenta',
  stuck: 'yellow',
  success: 'green',
  failed: 'red',
  aborted: 'red',
}

export function createStatusCell(status: string, width = 0): Cell {
  return { text: formatStatus(status).padEnd(width), style: statusStyles[status] ?? 'gray' }
}

function renderCell(cell: Cell): string {
  return typeof cell === 'string'
    ? escapeControlCharacters(cell)
    : styleText(cell.style, escapeControlCharacters(cell.text))
}

export function printCells(...cells: Cell[]): void {
  console.log(cells.map(renderCell).join('  ').trimEnd())
}

const edges = ['top', 'bottom'].flatMap((side) => [side, `${side}-mid`, `${side}-left`, `${side}-right`])
const noBorders = Object.fromEntries(
  [...edges, 'left', 'left-mid', 'mid', 'mid-mid', 'right', 'right-mid', 'middle'].map((part) => [part, '']),
)

/** Layout time grows faster than the row count, so a long table is rendered in chunks. */
const rowsPerTable = 200

export function printTable(headers: string[], rows: Cell[][]): void {
  const headerRows = headers.length > 0 ? [headers.map((text): Cell => ({ text, style: 'bold' }))] : []
  for (let offset = 0; offset < rows.length; offset += rowsPerTable) {
    const table = new Table({ chars: noBorders, style: { border: [], 'padding-left': 0, 'padding-right': 2 } })
    table.push(...[...headerRows, ...rows.slice(offset, offset + rowsPerTable)].map((row) => row.map(renderCell)))
    console.log(table.toString().replace(/ +$/gm, ''))
  }
}

export interface Progress {
  show(this: void, text: string): void
  clear(this: void): void
}

/** Reports progress on stderr: one updating line on a terminal, and otherwise one line every 3 seconds. */
export function startProgress(): Progress {
  const { stderr } = process
  let lastShownAt = Date.now()
  return {
    show(text) {
      if (Date.now() - lastShownAt < (stderr.isTTY ? 100 : 3000)) return
      lastShownAt = Date.now()
      stderr.write(stderr.isTTY ? `\r${text}\x1b[K` : `${text}\n`)
    },
    clear() {
      if (stderr.isTTY) stderr.write('\r\x1b[K')
    },
  }
}
