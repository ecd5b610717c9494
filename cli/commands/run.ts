import { ApiError } from '../../shared/client/index.ts'
import { errorStatus, TxyardError } from '../../shared/model/errors.ts'
import { abort, cancel, redeliver, resume, skip, wake } from './control.ts'
import { CommandError, exitCodes } from './exit.ts'
import { createKey, listKeys, revokeKey } from './keys.ts'
import { list } from './list.ts'
import { printWarning } from './output.ts'
import { pause, unpause } from './pause.ts'
import { openStack, type Stack, type StackOptions } from './stack.ts'
import { start } from './start.ts'
import { status } from './status.ts'
import { readOrSetSwitch, sendEvent } from './switch.ts'
import { listUnhandledEvents } from './unhandled-events.ts'
import { watch } from './watch.ts'

const handlers = {
  start,
  status,
  watch,
  list,
  listUnhandledEvents,
  switch: readOrSetSwitch,
  sendEvent,
  pause,
  unpause,
  wake,
  resume,
  skip,
  cancel,
  abort,
  redeliver,
  createKey,
  listKeys,
  revokeKey,
}

export type Handlers = typeof handlers
type Handler = (stack: Stack, options: StackOptions, ...args: unknown[]) => Promise<void>

function classifyError(error: unknown): keyof typeof exitCodes {
  if (error instanceof CommandError) return error.kind
  const code = error instanceof TxyardError ? errorStatus[error.code] : error instanceof ApiError ? error.status : 500
  if (code === 400 || code === 413) return 'usage'
  if (code === 401 || code === 403) return 'denied'
  // A 404 that is not from txyard indicates a wrong URL, not a missing transaction.
  if (error instanceof ApiError && (error.code === 'network' || error.code === 'unexpected')) return 'unavailable'
  if (code === 404) return 'notFound'
  if (code === 409) return 'conflict'
  return code === 429 || code === 503 ? 'unavailable' : 'error'
}

export async function runCommand(name: keyof Handlers, args: unknown[], options: StackOptions): Promise<void> {
  // EPIPE means that a reader such as `head` closed the pipe, which is not a failure.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? 0 : 1))
  let stack: Stack | undefined
  try {
    stack = openStack(options)
    await (handlers[name] as Handler)(stack, options, ...args)
  } catch (error) {
    printWarning(`txyard: ${(error as Error).message}`)
    if (error instanceof CommandError) for (const line of error.hints) printWarning(`  ${line}`)
    if (stack?.isLocal && error instanceof ApiError && error.code === 'network')
      printWarning('  Is `txyard dev` still running?')
    process.exitCode = exitCodes[classifyError(error)]
  }
}
