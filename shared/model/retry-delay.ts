/** Delays that double from `initialMs` to `maxMs`, or a list of delays. */
export type RetryPolicy = { readonly initialMs: number; readonly maxMs: number } | readonly number[]

const jitterShare = 0.1

/**
 * The milliseconds to wait after the failure of attempt number `attempt`, counted from 1. Up to 10% is added at random,
 * so that attempts which failed together are not repeated together. `attempt` must not pass the end of a list.
 */
export function computeRetryDelay(policy: RetryPolicy, attempt: number): number {
  const delayMs =
    'initialMs' in policy
      ? Math.min(policy.initialMs * 2 ** Math.min(attempt - 1, 64), policy.maxMs)
      : policy[attempt - 1]!
  return Math.floor(delayMs * (1 + jitterShare * Math.random()))
}
