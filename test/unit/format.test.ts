import { expect, test } from 'vitest'
import { formatRelativeTime, formatDuration } from '../../shared/operator/format.ts'

test.each([
  [-5, '0ms'],
  [999, '999ms'],
  [2450, '2.4s'],
  [59_999, '59s'],
  [3_600_000, '1h'],
  [3_659_000, '1h'],
  [93_784_000, '1d 2h'],
])('formats a duration of %i ms as %s', (ms, text) => {
  expect(formatDuration(ms)).toBe(text)
})

test.each([
  [-90_000, '1m 30s ago'],
  [-400, 'just now'],
  [2500, 'in 2s'],
])('formats a time %i ms from now as %s', (time, text) => {
  expect(formatRelativeTime(time, 0)).toBe(text)
})
