// The fields of a transaction's hash that belong to a group. docs/state.md describes every field.

/**
 * - `summary`: part of a summary. Their order here is their order in a stored summary, so a new one goes last.
 * - `claimed`: sent to the runner that claims a transaction too large to send complete.
 * - `step`: describes the open step, and is deleted when that ends.
 * - `resident`: stays in Redis when the transaction is offloaded. `unfinished`: the same, unless it has finished.
 * - `permit`, `webhook`, `hook`: stays in Redis while a permit is requested, or that notification is pending.
 */
type FieldGroup = 'summary' | 'claimed' | 'step' | 'resident' | 'unfinished' | 'permit' | 'webhook' | 'hook'

const groupsByField: Record<string, readonly FieldGroup[]> = {
  txId: ['summary', 'claimed'],
  owner: ['summary', 'claimed', 'resident'],
  externalId: ['summary', 'claimed'],
  transactionType: ['summary', 'claimed', 'resident'],
  status: ['summary', 'claimed', 'resident'],
  sequenceOfUpdate: ['summary', 'claimed', 'resident'],
  startTime: ['summary', 'claimed'],
  completionTime: ['summary'],
  completionNote: ['summary'],
  lastUpdated: ['summary'],
  notifiedTime: ['summary', 'webhook', 'hook'],
  progressReport: ['summary'],
  txOutput: ['summary'],
  evictedSequence: ['summary'],
  size: ['claimed', 'resident'],
  plan: ['claimed'],
  lease: ['claimed'],
  stateJSON: ['claimed'],
  checkedInput: ['claimed'],
  traceparent: ['claimed'],
  cancelRequested: ['claimed'],
  skipRequest: ['claimed'],
  noCancel: ['claimed'],
  crashes: ['claimed'],
  crashCause: ['claimed'],
  parent: ['claimed'],
  rebuiltAt: ['claimed'],
  onceCount: ['claimed'],
  fanOut: ['claimed'],
  wokeBy: ['claimed', 'step'],
  attempts: ['claimed', 'step'],
  retry_counter: ['claimed', 'step'],
  retry_sleepingSince: ['claimed', 'step'],
  retry_wakeNodeGroup: ['claimed', 'step'],
  retry_wakeF2i: ['claimed', 'step'],
  retry_wakeSwitch: ['unfinished'],
  retry_wakeTime: ['unfinished'],
  history: ['unfinished'],
  watchers: ['unfinished'],
  throttle: ['claimed', 'permit'],
  throttleStart: ['permit'],
  permit: ['permit'],
  permitKey: ['permit'],
  permits: ['claimed', 'unfinished'],
  mutexes: ['claimed'],
  ancestorMutexes: ['claimed'],
  resource: ['claimed'],
  isProbe: ['claimed'],
  webhook_host: ['webhook'],
  webhook_type: ['webhook'],
  webhook_status: ['webhook'],
  webhook_retryCount: ['webhook'],
  webhook_comment: ['webhook'],
  webhook_initial: ['webhook'],
  webhook_latest: ['webhook'],
  webhook_next: ['webhook'],
  webhook_event: ['webhook'],
  webhook_eventTime: ['webhook'],
  webhook_phase: ['webhook'],
  webhook_expiryCount: ['webhook'],
  hooks: ['claimed', 'hook'],
  hook_event: ['hook'],
  hook_retryCount: ['hook'],
  hook_phase: ['hook'],
  hook_expiryCount: ['hook'],
}

export function listFields(group: FieldGroup): string[] {
  return Object.keys(groupsByField).filter((name) => groupsByField[name]!.includes(group))
}

export function isSwitchOrEventField(name: string): boolean {
  return name.startsWith('switch') || name.startsWith('event')
}

/**
 * Returns a test of whether a field stays in Redis when `snapshot` is offloaded. For such a field Redis alone is right
 * from then on, even by lacking it. The switches and events of an unfinished transaction always stay.
 */
export function createResidentTest(snapshot: ReadonlyMap<string, string>): (name: string) => boolean {
  const isUnfinished = !snapshot.has('completionTime')
  const isResident: Partial<Record<FieldGroup, boolean>> = {
    resident: true,
    unfinished: isUnfinished,
    permit: snapshot.has('permit'),
    webhook: snapshot.has('webhook_phase'),
    hook: snapshot.has('hook_phase'),
  }
  return (name) =>
    isSwitchOrEventField(name) ? isUnfinished : (groupsByField[name]?.some((group) => isResident[group]) ?? false)
}
