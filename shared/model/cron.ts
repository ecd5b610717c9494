import { Cron } from 'croner'

/** Returns the first time after `afterTime`, or undefined if there is none. Times are milliseconds since the epoch. */
export type NextTimeFinder = (afterTime: number) => number | undefined

function toZonedTime(time: number, timeZone: string): Temporal.ZonedDateTime {
  return Temporal.Instant.fromEpochMilliseconds(time).toZonedDateTimeISO(timeZone)
}

function getOffsetMs(time: Temporal.ZonedDateTime): number {
  return time.offsetNanoseconds / 1e6
}

/**
 * Parses five cron fields or a name such as `@daily`, and throws if `expression` or `timeZone` is invalid.
 *
 * An expression with fixed hours follows the local clock: a time that a daylight-saving change skips occurs at the end of
 * the gap, and a repeated time occurs once, the first time. An expression whose hour field starts with `*` follows
 * elapsed time, so it keeps its interval through both changes.
 */
export function parseCron(expression: string, timeZone: string): NextTimeFinder {
  // The library finds times on a clock without daylight saving, and the offsets are applied here.
  const cron = new Cron(expression, { utcOffset: 0, mode: '5-part' })
  const hasFixedHours = !/^\s*(@hourly|\S+\s+\*)/i.test(expression)
  // Unlike Temporal's error, this one names the invalid zone.
  new Intl.DateTimeFormat('en', { timeZone })

  function isSecondOccurrence(time: number): boolean {
    const local = toZonedTime(time, timeZone).toPlainDateTime()
    return local.toZonedDateTime(timeZone, { disambiguation: 'earlier' }).epochMilliseconds < time
  }

  return (afterTime) => {
    for (let fromTime = afterTime; ;) {
      const from = toZonedTime(fromTime + 1, timeZone)
      const earlierOffsetMs = getOffsetMs(toZonedTime(fromTime, timeZone))
      // At the end of a gap, the search begins at the gap's start.
      const searchOffsetMs = hasFixedHours ? Math.min(earlierOffsetMs, getOffsetMs(from)) : getOffsetMs(from)
      const localTime = cron.nextRun(new Date(fromTime + searchOffsetMs))?.getTime()
      if (localTime === undefined) return undefined
      const time = Math.max(localTime - getOffsetMs(from), fromTime + 1)
      const transitionTime = from.getTimeZoneTransition('next')?.epochMilliseconds ?? Infinity
      if (time >= transitionTime) fromTime = transitionTime - 1
      else if (hasFixedHours && isSecondOccurrence(time)) fromTime = time
      else return time
    }
  }
}
