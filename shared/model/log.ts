import { configure } from 'safe-stable-stringify'

export type LogAttributes = Record<string, unknown>

export interface Log {
  debug(message: string, attributes?: LogAttributes): void
  info(message: string, attributes?: LogAttributes): void
  warn(message: string, attributes?: LogAttributes): void
  error(message: string, attributes?: LogAttributes): void
}

export const logLevels = ['debug', 'info', 'warn', 'error'] as const
export type LogLevel = (typeof logLevels)[number]

const stringify = configure({ bigint: true, deterministic: false, maximumDepth: 8, maximumBreadth: 100 })
const secretKeyPattern = /(password|secret|token|authorization|cookie|api[-_]?key)s?$/i
const urlCredentials = /:\/\/[^\s/@]*@/g
const maxCharacters = 8192

/** Only these fields are logged: a driver's other fields contain command arguments or rows, and therefore payloads. */
function describeError(error: Error & { code?: unknown }): LogAttributes {
  const { name, message, code, stack, cause } = error
  return { name, message, code, stack, cause: cause instanceof Error ? cause : undefined }
}

function redactValue(this: LogAttributes, key: string, value: unknown): unknown {
  if (secretKeyPattern.test(key)) return '[redacted]'
  // `value` is what toJSON returned, and an HTTP client's error puts its request headers there.
  const original = this[key]
  if (original instanceof Error) return describeError(original)
  return typeof value === 'string' ? value.slice(0, maxCharacters).replace(urlCredentials, '://[redacted]@') : value
}

/** One JSON object a line. It bypasses `console`, which Lambda would wrap in a format of its own. */
export function createLog(
  threshold: LogLevel,
  write: (line: string) => unknown = (line) => process.stdout.write(line),
): Log {
  const createLevelWriter = (level: LogLevel): Log['info'] => {
    if (logLevels.indexOf(level) < logLevels.indexOf(threshold)) return () => {}
    return (message, attributes) => {
      const baseFields = { timestamp: new Date().toISOString(), level: level.toUpperCase(), message }
      let line: string | undefined
      try {
        line = stringify({ ...baseFields, ...attributes, ...baseFields }, redactValue)
      } catch {
        line = stringify({ ...baseFields, attributes: '[unreadable]' }, redactValue)
      }
      write(`${line}\n`)
    }
  }
  return {
    debug: createLevelWriter('debug'),
    info: createLevelWriter('info'),
    warn: createLevelWriter('warn'),
    error: createLevelWriter('error'),
  }
}
