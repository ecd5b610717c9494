import { expect, test } from 'vitest'
import { parseCron } from '../../shared/model/cron.ts'

function listTimes(expression, timeZone, from, count) {
  const findNextTime = parseCron(expression, timeZone)
  let time = Date.parse(from)
  return Array.from({ length: count }, () => new Date((time = findNextTime(time))).toISOString().slice(5, 16))
}

test.each([
  [
    'a skipped time runs at the end of the gap',
    '30 2 * * *',
    'Europe/Berlin',
    '2027-03-27T00:00Z',
    ['03-27T01:30', '03-28T01:00', '03-29T00:30'],
  ],
  [
    'a repeated time runs the first time',
    '30 2 * * *',
    'Europe/Berlin',
    '2027-10-30T00:00Z',
    ['10-30T00:30', '10-31T00:30', '11-01T01:30'],
  ],
  ['a search from the repeated hour skips it', '30 2 * * *', 'Europe/Berlin', '2027-10-31T01:10Z', ['11-01T01:30']],
  [
    'several skipped times run once',
    '0,30 2,3 * * *',
    'Europe/Berlin',
    '2027-03-28T00:00Z',
    ['03-28T01:00', '03-28T01:30', '03-29T00:00'],
  ],
  [
    'an interval continues through a repeated hour',
    '*/30 * * * *',
    'Europe/Berlin',
    '2027-10-31T00:10Z',
    ['10-31T00:30', '10-31T01:00', '10-31T01:30', '10-31T02:00'],
  ],
  [
    'an interval continues through a gap',
    '15 * * * *',
    'Europe/Berlin',
    '2027-03-28T00:00Z',
    ['03-28T00:15', '03-28T01:15', '03-28T02:15'],
  ],
  [
    'a skipped midnight runs on its own date',
    '@daily',
    'America/Santiago',
    '2027-09-04T00:00Z',
    ['09-04T04:00', '09-05T04:00', '09-06T03:00'],
  ],
  ['a gap of half an hour', '15 2 * * *', 'Australia/Lord_Howe', '2027-10-02T00:00Z', ['10-02T15:30', '10-03T15:15']],
  ['the last day of the month', '0 0 L * *', 'UTC', '2028-02-01T00:00Z', ['02-29T00:00', '03-31T00:00']],
])('%s', (_, expression, timeZone, from, expected) => {
  expect(listTimes(expression, timeZone, from, expected.length)).toEqual(expected)
})

test.each(['Europe/Berlin', 'America/New_York', 'America/Santiago', 'Australia/Lord_Howe', 'Asia/Kolkata'])(
  'each daily time of %s occurs once on every local date of a year',
  (timeZone) => {
    for (const hour of [0, 1, 2, 3, 23]) {
      const findNextTime = parseCron(`15 ${hour} * * *`, timeZone)
      const getDate = (time) => Temporal.Instant.fromEpochMilliseconds(time).toZonedDateTimeISO(timeZone).toPlainDate()
      for (let day = 0, time = findNextTime(Date.UTC(2027, 0)); day < 366; day++) {
        const nextTime = findNextTime(time)
        expect(String(getDate(nextTime))).toBe(String(getDate(time).add({ days: 1 })))
        time = nextTime
      }
    }
  },
)
