import { mapValues, sumValues } from '../../harness/statistics.ts'
import type { FunctionUsage } from '../../harness/types.ts'

interface MeteredFunction extends FunctionUsage {
  inFlight: Set<{ startedAt: number }>
}

/** Counts what Lambda bills: invocations and their durations, each rounded up to a millisecond. */
export class UsageMeter {
  readonly #functions: Record<string, MeteredFunction> = {}

  async recordInvocation<Result>(name: string, invoke: () => Promise<Result>): Promise<Result> {
    const usage = (this.#functions[name] ??= { invocations: 0, durationMs: 0, inFlight: new Set() })
    const invocation = { startedAt: performance.now() }
    usage.invocations++
    usage.inFlight.add(invocation)
    try {
      return await invoke()
    } finally {
      usage.inFlight.delete(invocation)
      usage.durationMs += Math.ceil(performance.now() - invocation.startedAt)
    }
  }

  /** Includes the elapsed time of invocations in flight. */
  readUsage(): Record<string, FunctionUsage> {
    const now = performance.now()
    return mapValues(this.#functions, ({ invocations, durationMs, inFlight }) => ({
      invocations,
      durationMs: durationMs + sumValues([...inFlight].map(({ startedAt }) => now - startedAt)),
    }))
  }

  countInFlight(name: string): number {
    return this.#functions[name]?.inFlight.size ?? 0
  }
}
