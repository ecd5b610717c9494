import { runIsolated } from '../execution/isolation.ts'
import { computeRetryDelay } from '../model/retry-delay.ts'
import type { Engine } from '../operations/engine.ts'

export const hookTimeoutMs = 30_000
const retryPolicy = { initialMs: 1000, maxMs: 3_600_000 }

export function getRetryDelayMs(retryCount: number): number {
  return computeRetryDelay(retryPolicy, retryCount + 1)
}

/** Rejects if `work` is still pending after `timeoutMs`. `work` is not cancelled. */
export async function withTimeout<Value>(work: Value, timeoutMs: number, description: string): Promise<Awaited<Value>> {
  const { promise: timeout, reject } = Promise.withResolvers<never>()
  const timer = setTimeout(() => reject(new Error(`${description} timed out after ${timeoutMs} ms`)), timeoutMs)
  try {
    return await Promise.race([work, timeout])
  } finally {
    clearTimeout(timer)
  }
}

/** Runs one of the app's hooks in an async context of its own, with a timeout. */
export function callHook(
  engine: Engine,
  txId: string | undefined,
  description: string,
  hook: () => unknown,
): Promise<unknown> {
  const call = { log: engine.options.log, txId, timeoutMs: hookTimeoutMs }
  return withTimeout(runIsolated(call, hook), hookTimeoutMs, description)
}
