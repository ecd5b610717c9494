import { setTimeout as sleep } from 'node:timers/promises'

/** Calls `task` with each index below `count`, with at most `concurrency` calls in flight. */
export async function runConcurrently(
  count: number,
  concurrency: number,
  task: (index: number) => Promise<unknown>,
): Promise<void> {
  let nextIndex = 0
  async function runTasks(): Promise<void> {
    while (nextIndex < count) await task(nextIndex++)
  }
  await Promise.all(Array.from({ length: Math.min(count, concurrency) }, runTasks))
}

/** Polls `predicate`. `condition` describes it in the timeout error. */
export async function waitUntil(
  condition: string,
  predicate: () => boolean | Promise<boolean>,
  { timeoutSeconds = 120, intervalMs = 50 } = {},
): Promise<void> {
  const deadline = Date.now() + timeoutSeconds * 1000
  while (!(await predicate())) {
    if (Date.now() > deadline) throw new Error(`Timed out after ${timeoutSeconds} s waiting until ${condition}`)
    await sleep(intervalMs)
  }
}
