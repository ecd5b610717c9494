import { expect, test } from 'vitest'
import { buildSeries } from '../../../console/overview/series.ts'
import { createTimeScale } from '../../../console/transaction/time-scale.ts'

test("a day's sleep is compressed, so the steps around it stay visible", () => {
  const day = 86_400_000
  const times = [0, 100, 100 + day, 400 + day]
  const scale = createTimeScale(times)
  expect(times.map((time) => scale.getPosition(time))).toEqual([0, 1 / 6, 3 / 6, 1])
  expect(scale.breaks).toEqual([2 / 6])
})

test('a transaction with zero duration has a position', () => {
  expect(createTimeScale([5, 5]).getPosition(5)).toBe(0)
})

test("a minute's mean latency is weighted by each pipeline's count, and an idle minute has none", () => {
  const createMinute = (pipeline: string, success: number, mean: number, p99: number) => {
    const counts = { started: success, success, failed: 0, aborted: 0, cancelled: 0 }
    return { time: 60_000, pipeline, ...counts, latencyMs: { mean, p50: mean, p99 } }
  }
  expect(buildSeries([createMinute('a', 9, 10, 16), createMinute('b', 1, 110, 128)], 150_000, 2)).toMatchObject([
    { time: 60_000, ended: 10, mean: 20, p99: 128 },
    { time: 120_000, ended: 0, mean: null, p99: null },
  ])
})
