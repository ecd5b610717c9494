import type { EventTarget } from '../model/requests.ts'
import type { HistoryEntry, State } from '../model/views.ts'

const units = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['m', 60_000],
  ['s', 1000],
] as const

/** Formats `ms` in at most two units: `840ms`, `2.4s`, `3h 5m`. */
export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))}ms`
  if (ms < 10_000) return `${Math.floor(ms / 100) / 10}s`
  const unitIndex = units.findIndex(([, size]) => ms >= size)
  let remainingMs = ms
  const components: string[] = []
  for (const [name, size] of units.slice(unitIndex, unitIndex + 2)) {
    if (remainingMs >= size) components.push(`${Math.floor(remainingMs / size)}${name}`)
    remainingMs %= size
  }
  return components.join(' ')
}

function truncateToSeconds(ms: number): number {
  return ms - (ms % 1000)
}

/** Formats `time` relative to `now`: `5m 3s ago`, `in 2h` or `just now`. */
export function formatRelativeTime(time: number, now: number): string {
  const durationMs = truncateToSeconds(Math.abs(time - now))
  if (durationMs === 0) return 'just now'
  return time < now ? `${formatDuration(durationMs)} ago` : `in ${formatDuration(durationMs)}`
}

export function formatCount(count: number, noun: string): string {
  return `${count.toLocaleString('en-US')} ${noun}${count === 1 ? '' : 's'}`
}

export function getWakeSwitches(state: State): string[] {
  return [state.retry.wakeSwitch ?? []].flat()
}

function describeQueued({ waitingFor, blockedBy, throttledBy, nodeGroup }: State['current']): string {
  switch (waitingFor?.type) {
    case undefined:
      return `Queued for node group ${nodeGroup}`
    case 'throttle':
      return `Waiting for the throttle of ${throttledBy}`
    case 'mutex':
      return `Waiting for the mutex ${waitingFor.name}${blockedBy ? `, which ${blockedBy} holds` : ''}`
    case 'resource':
      return `Waiting for the resource ${waitingFor.name}`
    case 'pause':
      return `Waiting until ${waitingFor.name} is unpaused`
  }
}

export interface StateDescription {
  /** The transaction's status and current step, in one sentence. */
  headline: string
  /** Durations, notes and the next scheduled event. */
  details: string[]
  /** The latest exception's text. */
  error: string | null
}

/** Describes `state` at the time `now`, for the CLI and the console. */
export function describeState(state: State, now: number): StateDescription {
  const { transactionData: data, current, retry } = state
  const details: string[] = []
  if (data.completionTime !== null) {
    const end = Date.parse(data.completionTime)
    const headline = formatHeadline(state)
    if (data.completionNote && data.completionNote !== headline) details.push(data.completionNote)
    details.push(`Ended ${formatRelativeTime(end, now)}, after ${formatDuration(end - Date.parse(data.startTime))}`)
    const rollbackCount = state.flow.filter(
      (entry) => entry.phase === 'rollback' && entry.completionStatus === 'success',
    ).length
    if (rollbackCount > 0) details.push(`${formatCount(rollbackCount, 'step')} rolled back`)
    if (state.webhook.status === 'failed') details.push('Its webhook was not delivered')
    return { headline, details, error: null }
  }

  if (data.status === 'stuck' && data.completionNote) details.push(data.completionNote)
  const since = (data.status === 'sleeping' ? retry.sleepingSince : null) ?? Date.parse(data.lastUpdated)
  details.push(`In this state for ${formatDuration(Math.max(1000, truncateToSeconds(now - since)))}`)
  if (data.status !== 'stuck' && retry.wakeTime !== null)
    details.push(`Timer due ${formatRelativeTime(retry.wakeTime, now)}`)
  if (current.attempts > 0) details.push(formatCount(current.attempts, 'failed attempt'))
  if (data.cancelRequested) details.push('A cancel has been requested')
  return { headline: formatHeadline(state), details, error: current.error }
}

/** Names the current step, rollback or abandon, or the pipeline if no step has begun. */
export function formatPosition({ current, flow }: State): string {
  if (current.stepType === null) return current.pipelineName
  const phase = flow.at(-1)?.phase
  return phase === 'rollback' || phase === 'abandon' ? `the ${phase} of ${current.stepType}` : current.stepType
}

export function formatHeadline(state: State): string {
  const { transactionData: data, current } = state
  const firstRunTime = state.flow.at(-1)?.ts2
  const position = formatPosition(state)
  switch (data.status) {
    case 'queued':
      return describeQueued(current)
    case 'running':
      return `Running ${position}`
    case 'sleeping': {
      const switches = getWakeSwitches(state)
      if (switches.length > 0) return `Waiting for switch "${switches.join('" or "')}" in ${position}`
      const events = [state.retry.wakeEvent ?? []].flat()
      if (events.length > 0) return `Waiting for event "${events.join('" or "')}" in ${position}`
      if (current.attempts > 0) return `Waiting to retry ${position}`
      if (current.stepType === 'util/parallel') return `Waiting for the children of ${position}`
      return firstRunTime === 0 && state.retry.counter === 0
        ? 'Scheduled to start later'
        : `Waiting for a timer in ${position}`
    }
    case 'stuck':
      return `Stuck in ${position}`
    case 'success':
      return 'Succeeded'
    case 'failed': {
      const failedEntry = state.flow.findLast(
        (entry) => entry.phase === 'invoke' && entry.completionStatus === 'failed',
      )
      return failedEntry ? `Failed in ${failedEntry.stepType}` : 'Failed'
    }
    case 'aborted':
      return 'Aborted without rollback'
    case 'cancelled':
      return 'Cancelled'
  }
}

const actionLabels: Record<HistoryEntry['action'], string> = {
  setSwitch: 'set switch',
  sendEvent: 'sent event',
  wake: 'woke it',
  resume: 'resumed it',
  skip: 'skipped a step',
  cancel: 'cancelled it',
  abort: 'aborted it',
  redeliver: 'redelivered the webhook',
}

export function describeAction({ by, action, name, count }: HistoryEntry): string {
  return [by, actionLabels[action], name, count > 1 && `(${count} times)`].filter(Boolean).join(' ')
}

export function formatStatus(status: string): string {
  return status === 'rolledBack' ? 'rolled back' : status
}

/** Formats the id by which a provider event addressed its transaction. */
export function formatEventTarget(target: EventTarget): string {
  if ('reference' in target) return target.reference
  return 'externalId' in target ? `${target.externalId} (${target.owner})` : target.txId
}
