import { styleText } from 'node:util'
import { readChoice } from '../../shared/config/read.ts'
import { variables, type Env } from '../../shared/config/variables.ts'
import { createLog, logLevels, type Log, type LogAttributes } from '../../shared/model/log.ts'
import { escapeControlCharacters } from '../commands/output.ts'

type Style = Parameters<typeof styleText>[0]

interface LoggedError {
  stack?: string
  cause?: LoggedError | string
}

const outcomeStyles: Record<string, Style> = { succeeded: 'green', entered: 'dim', retry: 'cyan' }
const levelStyles: Record<string, Style> = { WARN: 'yellow', ERROR: 'red' }

/** Escapes control characters, so that `value` cannot move the cursor, reorder the line or start a new line. */
function formatValue(value: unknown): string {
  return escapeControlCharacters(typeof value === 'string' ? value : JSON.stringify(value))
}

/** Puts each line of `text` on a new, indented line. */
export function indentLines(text: string): string {
  return text.split('\n').reduce((lines, line) => `${lines}\n    ${formatValue(line)}`, '')
}

function formatError(error: LoggedError | string): string {
  if (typeof error === 'string') return error
  const text = typeof error.stack === 'string' ? error.stack : formatValue(error)
  return error.cause ? `${text}\nCaused by ${formatError(error.cause)}` : text
}

function formatAttributes(attributes: LogAttributes): string[] {
  return Object.entries(attributes).map(
    ([name, value]) => styleText('dim', `${formatValue(name)}=`) + formatValue(value),
  )
}

function formatStepColumns({ stepType, phase, outcome, ms, ...attributes }: LogAttributes): string[] {
  const step = formatValue(stepType) + (phase === 'invoke' ? '' : ` (${formatValue(phase)})`)
  const result = styleText(outcomeStyles[outcome as string] ?? 'yellow', formatValue(outcome).padEnd(9))
  return [step.padEnd(24), result, styleText('dim', `${Math.round(ms as number)} ms`), ...formatAttributes(attributes)]
}

/** Converts a JSON log record, as a deployed function prints it, to text for a terminal. */
function formatRecord(json: string): string {
  const { timestamp, level, message, txId, error, requestId: _, ...attributes } = JSON.parse(json) as LogAttributes
  const isStep = level === 'DEBUG' && message === 'step' && 'outcome' in attributes
  const style = levelStyles[level as string]
  const text = formatValue(message)
  const columns = [
    styleText('dim', new Date(timestamp as string).toTimeString().slice(0, 8)),
    ...(txId ? [styleText('dim', formatValue(txId))] : []),
    ...(isStep
      ? formatStepColumns(attributes)
      : [style ? styleText(style, text) : text, ...formatAttributes(attributes)]),
  ]
  // With `logsStepErrors`, the warning before this record has already printed the step's exception.
  const isErrorRepeated = isStep && attributes.outcome === 'error'
  return `${columns.join('  ')}${error && !isErrorRepeated ? indentLines(formatError(error)) : ''}\n`
}

export function createReadableLog(env: Env): Log {
  const level = readChoice(env, variables.logLevel, logLevels) ?? 'debug'
  return createLog(level, (line) => process.stdout.write(formatRecord(line)))
}
