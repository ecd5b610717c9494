import type { Redis } from 'ioredis'
import { listScripts } from './internals/scripts.ts'

export interface ScriptTotals {
  script: string
  callCount: number
  totalMs: number
  longestMs: number
  over10MsCount: number
}

type SlowlogEntry = [id: number, timestamp: number, microseconds: number, command: string[]]

/** Redis's SLOWLOG, grouped by script. Its durations are wall-clock time. */
export class ScriptLog {
  readonly #redis: Redis
  readonly #namesBySha = new Map<unknown, string>()

  constructor(redis: Redis) {
    this.#redis = redis
  }

  /** Clears the log, and records the calls that take at least `thresholdMicroseconds`. */
  async startRecording(thresholdMicroseconds: number): Promise<void> {
    // Without preloading, a script's first call is logged with its compilation time and without its SHA.
    await Promise.all(
      listScripts().map(async ({ name, source }) =>
        this.#namesBySha.set(await this.#redis.script('LOAD', source), name),
      ),
    )
    await this.#redis.config('SET', 'slowlog-log-slower-than', thresholdMicroseconds, 'slowlog-max-len', 200_000)
    await this.#redis.slowlog('RESET')
  }

  /** Sorted by `totalMs`, descending. */
  async readTotals(): Promise<ScriptTotals[]> {
    const totalsByScript = new Map<string, ScriptTotals>()
    for (const [, , microseconds, [, sha]] of (await this.#redis.slowlog('GET', -1)) as SlowlogEntry[]) {
      const script = this.#namesBySha.get(sha)
      if (!script) continue
      const durationMs = microseconds / 1000
      const totals = totalsByScript.getOrInsert(script, {
        script,
        callCount: 0,
        totalMs: 0,
        longestMs: 0,
        over10MsCount: 0,
      })
      totals.callCount++
      totals.totalMs += durationMs
      totals.longestMs = Math.max(totals.longestMs, durationMs)
      if (durationMs > 10) totals.over10MsCount++
    }
    return [...totalsByScript.values()].toSorted((a, b) => b.totalMs - a.totalMs)
  }
}
