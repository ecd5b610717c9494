import { expect, test } from 'vitest'
import { toMs, toTime } from '../../shared/model/duration.ts'

test.each([
  [0, 0],
  [0.2, 1],
  ['500ms', 500],
  ['1.1s', 1100],
  [' 10 Minutes ', 600_000],
  ['1h30m', 5_400_000],
  ['30d', 2_592_000_000],
])('the duration %j is %d ms', (duration, ms) => expect(toMs(duration, 'after')).toBe(ms))

test.each([
  '',
  '30',
  '1M',
  '1 month',
  '-5s',
  '1,5s',
  '1h30',
  '.5s',
  'soon',
  'PT5M',
  '1e3ms',
  -1,
  NaN,
  Infinity,
  null,
  {},
])('the duration %j is rejected', (duration) =>
  expect(() => toMs(duration, 'after')).toThrow('after must be a duration'),
)

const expectedTime = Date.UTC(2027, 0, 31, 9)

test.each([
  new Date(expectedTime),
  expectedTime,
  '2027-01-31T09:00:00Z',
  '2027-01-31t09:00z',
  '2027-01-31T14:30:00.000000+05:30',
  '2027-01-31 08:00:00-01',
  '2027-01-31T10:00:00+0100',
  '2027-01-31 10:00:00.000 +0100',
  '2027-01-31T10:00+01:00[Europe/Paris]',
])('the time %j is read', (time) => expect(toTime(time, 'at')).toBe(expectedTime))

test.each([
  '2027-01-31',
  '2027-01-31T09:00:00',
  '2027-02-30T09:00:00Z',
  '2027-01-31T25:00:00Z',
  '01/02/2027',
  new Date(NaN),
  expectedTime * 1000,
  null,
])('the time %j is rejected', (time) =>
  expect(() => toTime(time, 'at')).toThrow('at must be an ISO 8601 time with its zone'),
)

test('a time in seconds is rejected, since it would be long past', () => {
  expect(() => toTime(expectedTime / 1000, 'startAt')).toThrow('looks like seconds')
  expect(toTime(0, 'from')).toBe(0)
})
