import type { MinuteStats } from '../../shared/model/views.ts'

const minuteMs = 60_000

export interface Totals {
  started: number
  success: number
  failed: number
  aborted: number
  cancelled: number
  ended: number
  /** Null if no transaction ended. */
  mean: number | null
  /** The maximum p99 of the summed minutes, because percentiles cannot be summed. */
  p99: number | null
}

export function sumMinutes(minutes: readonly MinuteStats[]): Totals {
  const totals: Totals = {
    started: 0,
    success: 0,
    failed: 0,
    aborted: 0,
    cancelled: 0,
    ended: 0,
    mean: null,
    p99: null,
  }
  let totalLatencyMs = 0
  for (const minute of minutes) {
    for (const name of ['started', 'success', 'failed', 'aborted', 'cancelled'] as const) totals[name] += minute[name]
    if (minute.latencyMs === null) continue
    const ended = minute.success + minute.failed + minute.aborted + minute.cancelled
    totals.ended += ended
    totalLatencyMs += minute.latencyMs.mean * ended
    totals.p99 = Math.max(totals.p99 ?? 0, minute.latencyMs.p99)
  }
  if (totals.ended > 0) totals.mean = totalLatencyMs / totals.ended
  return totals
}

export type Point = Totals & { time: number }

/** Returns one point for each of the last `windowMinutes` minutes, including those without activity. */
export function buildSeries(minutes: readonly MinuteStats[], now: number, windowMinutes: number): Point[] {
  const lastMinute = Math.floor(now / minuteMs) * minuteMs
  return Array.from({ length: windowMinutes }, (_, index) => {
    const time = lastMinute - (windowMinutes - 1 - index) * minuteMs
    return { time, ...sumMinutes(minutes.filter((minute) => minute.time === time)) }
  })
}
