import type { Spread } from './statistics.ts'

export type Cell = string | number | undefined

let stream: NodeJS.WriteStream = process.stdout

export function redirectTextToStderr(): void {
  stream = process.stderr
}

export function printLine(text: string): void {
  stream.write(`${text}\n`)
}

/** Formats a number with three significant digits, or as an integer from 100 up. */
export function formatValue(value: Cell): string {
  if (typeof value !== 'number') return value ?? ''
  return value.toLocaleString(
    'en',
    Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 },
  )
}

export function formatSpread({ median, min, max }: Spread): string {
  return `${formatValue(median)} (${formatValue(min)} to ${formatValue(max)})`
}

export function printRow(cells: Cell[], widths: number[]): void {
  printLine(`  ${widths.map((width, column) => formatValue(cells[column]).padEnd(width)).join('  ')}`.trimEnd())
}

export function printTable(title: string, header: string[], rows: Cell[][]): void {
  const allRows = [header, ...rows]
  const widths = header.map((_, column) => Math.max(...allRows.map((row) => formatValue(row[column]).length)))
  printLine(`\n${title}`)
  for (const row of allRows) printRow(row, widths)
}
