// Keeps one transaction's code from affecting another's in the same process.
import { AsyncLocalStorage } from 'node:async_hooks'
import type { Log } from '../model/log.ts'

/** A call of the app's code. It is small, since a socket that the call opens keeps it alive. */
export interface UserCall {
  readonly log: Log
  readonly txId: string | undefined
  /** Undefined in a hook. */
  readonly stepType?: string
  readonly timeoutMs: number
}

/** Taken when this module loads, which is before any of the app's code has run. */
const runInEmptyContext = AsyncLocalStorage.snapshot()
const currentCall = new AsyncLocalStorage<UserCall>()
let isContainingRejections = false

/** Runs `code` in an async context that inherits no AsyncLocalStorage store, and passes none to its caller. */
export function runIsolated<Result>(call: UserCall, code: () => Result): Result {
  return runInEmptyContext(() => currentCall.run(call, code))
}

export function getCurrentCall(): UserCall | undefined {
  return currentCall.getStore()
}

/**
 * Logs the unhandled rejections of the app's calls, which would otherwise end the process and every step in it. Lambda's
 * own listener exits too, so it is removed. Unless `ownsProcess`, any other rejection is treated as it was before.
 */
export function containRejections(log: Log, { ownsProcess }: { ownsProcess: boolean }): void {
  if (isContainingRejections) return
  isContainingRejections = true
  const earlierListeners = process.listeners('unhandledRejection')
  process.removeAllListeners('unhandledRejection')
  process.on('unhandledRejection', (error, promise) => {
    const call = currentCall.getStore()
    if (call || ownsProcess) {
      ;(call?.log ?? log).error('Unhandled promise rejection', { txId: call?.txId, stepType: call?.stepType, error })
    } else if (earlierListeners.length > 0 || process.listenerCount('unhandledRejection') > 1) {
      for (const listener of earlierListeners) listener(error, promise)
    } else {
      throw error
    }
  })
}
