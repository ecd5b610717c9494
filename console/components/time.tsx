import { type ReactNode, useSyncExternalStore } from 'react'
import { formatRelativeTime } from '../../shared/operator/format.ts'

const listeners = new Set<() => void>()
let now = Date.now()
setInterval(() => {
  now = Date.now()
  for (const listener of listeners) listener()
}, 1000)

function subscribe(listener: () => void): () => void {
  listeners.add(listener)
  return () => listeners.delete(listener)
}

/** Returns the current time, updated each second by one timer that all components share. */
export function useNow(): number {
  return useSyncExternalStore(subscribe, () => now)
}

const absoluteTimeFormat = new Intl.DateTimeFormat(undefined, {
  dateStyle: 'medium',
  timeStyle: 'medium',
  hourCycle: 'h23',
})

/** Renders `at` in the browser's time zone, or relative to now. The tooltip shows UTC, as the logs do. */
export function Time({ at, relative }: { at: string | number; relative?: boolean }): ReactNode {
  const date = new Date(at)
  return (
    <time dateTime={date.toISOString()} title={date.toISOString()}>
      {relative ? <RelativeTime time={date.getTime()} /> : absoluteTimeFormat.format(date)}
    </time>
  )
}

function RelativeTime({ time }: { time: number }): ReactNode {
  return formatRelativeTime(time, useNow())
}
