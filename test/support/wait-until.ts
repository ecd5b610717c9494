import { setTimeout as sleep } from 'node:timers/promises'

/** The timeout of every wait in a test. It only detects hangs, so it far exceeds what a busy machine needs. */
export const waitTimeoutMs = 60_000

/** Polls `read` and resolves to its first truthy value. Use it for conditions that emit no event. */
export async function waitUntil<Value>(
  description: string,
  read: () => Value | Promise<Value>,
  timeoutMs = waitTimeoutMs,
) {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(15)) {
    const value = await read()
    if (value) return value
  }
  throw new Error(`Timed out after ${timeoutMs} ms waiting until: ${description}`)
}
