// The expected state of a transaction after any order of operations. It follows the documented rules, without Redis.
import { isFinal } from '../../shared/model/views.ts'

interface Switch {
  value: unknown
  flagged: boolean
  /** No step has read the change. */
  unread: boolean
  /** No step has read the change or been rerun for it. */
  needsRerun: boolean
  changeCount: number
  version: number
  events: Set<string>
}

export class ReferenceTransaction {
  status = 'queued'
  /** The only run that may write. */
  currentRun: unknown
  cancelRequested = false
  wakeSwitches: string[] = []
  wakeHour: number | undefined
  /** What the latest commit stored. */
  storedValue: number | null = null
  webhookStatus: 'pending' | 'delivered' | null = null
  readonly #switches = new Map<string, Switch>()
  readonly #hasWebhook: boolean

  constructor(hasWebhook: boolean) {
    this.#hasWebhook = hasWebhook
  }

  #getState(name: string) {
    if (!this.#switches.has(name)) {
      const flags = { flagged: false, unread: false, needsRerun: false }
      this.#switches.set(name, { value: null, ...flags, changeCount: 0, version: -Infinity, events: new Set() })
    }
    return this.#switches.get(name)!
  }

  setStatus(status: string) {
    Object.assign(this, { status, currentRun: undefined, wakeSwitches: [], wakeHour: undefined })
    if (isFinal(status) && this.#hasWebhook) this.webhookStatus = 'pending'
  }

  setSwitch(name: string, value: unknown, eventId?: string, version?: number) {
    const state = this.#getState(name)
    const isIgnored = (eventId !== undefined && state.events.has(eventId)) || (version ?? Infinity) < state.version
    if (isIgnored) return { changed: false, woke: false }
    if (eventId !== undefined) state.events.add(eventId)
    state.version = version ?? state.version
    if (value === state.value) return { changed: false, woke: false }
    Object.assign(state, { value, flagged: true, unread: true, needsRerun: true, changeCount: state.changeCount + 1 })
    const woke = this.wakeSwitches.includes(name)
    if (woke) this.setStatus('queued')
    return { changed: true, woke }
  }

  getSwitch(name: string) {
    return this.#getState(name).value
  }

  getChangeCount(name: string) {
    return this.#getState(name).changeCount
  }

  /** A step that took the switch from its claim has read only the changes up to then. */
  readSwitch(name: string, changeCount = this.getChangeCount(name)) {
    const state = this.#getState(name)
    if (changeCount === state.changeCount) Object.assign(state, { flagged: false, unread: false, needsRerun: false })
    return state.value
  }

  setOwnSwitch(name: string, value: unknown) {
    const state = this.#getState(name)
    if (!state.unread) state.value = value
    return !state.unread
  }

  retry(wakeSwitches: string[], wakeHour: number | undefined) {
    const awaited = wakeSwitches.map((name) => this.#getState(name))
    const rerunsAtOnce = awaited.some(({ flagged, needsRerun }) => flagged || needsRerun)
    for (const state of awaited) state.needsRerun = false
    for (const state of this.#switches.values()) state.flagged = false
    this.setStatus(rerunsAtOnce ? 'queued' : 'sleeping')
    if (!rerunsAtOnce) Object.assign(this, { wakeSwitches, wakeHour })
  }

  /** False if it is refused. */
  cancel() {
    if (isFinal(this.status)) return false
    if (!this.cancelRequested && ['sleeping', 'stuck'].includes(this.status)) this.setStatus('queued')
    this.cancelRequested = true
    return true
  }

  /** What a reader is expected to see. */
  getView() {
    const visible = [...this.#switches].filter(([, { value, flagged }]) => value !== null || flagged)
    return {
      status: this.status,
      cancelRequested: this.cancelRequested,
      wakeSwitches: this.wakeSwitches,
      hasTimer: this.wakeHour !== undefined,
      storedValue: this.storedValue,
      webhookStatus: this.webhookStatus,
      switches: Object.fromEntries(
        visible.map(([name, { value, flagged }]) => [name, { value, unacknowledged: flagged }]),
      ),
    }
  }
}
