/** Longer gaps between events are compressed; otherwise a day's sleep would make every other bar invisible. */
const maxGapMs = 10_000

export interface TimeScale {
  start: number
  end: number
  /** Returns the position of `time`, from 0 to 1. `time` must be one of the times that the scale was created from. */
  getPosition(time: number): number
  /** The position of the midpoint of each compressed gap. */
  breaks: number[]
}

export function createTimeScale(times: readonly number[]): TimeScale {
  const sorted = [...new Set(times)].toSorted((a, b) => a - b)
  const gaps = sorted.slice(1).map((time, index) => time - sorted[index]!)
  const uncompressedMs = gaps.reduce((sum, gap) => sum + (gap > maxGapMs ? 0 : gap), 0)
  const compressedGapMs = Math.min(maxGapMs, Math.max(1, uncompressedMs / 2))

  const offsets = new Map([[sorted[0], 0]])
  const breaks: number[] = []
  let length = 0
  gaps.forEach((gap, index) => {
    if (gap > maxGapMs) breaks.push(length + compressedGapMs / 2)
    length += gap > maxGapMs ? compressedGapMs : gap
    offsets.set(sorted[index + 1], length)
  })
  return {
    start: sorted[0] ?? 0,
    end: sorted.at(-1) ?? 0,
    getPosition: (time) => offsets.get(time)! / Math.max(1, length),
    breaks: breaks.map((offset) => offset / length),
  }
}
