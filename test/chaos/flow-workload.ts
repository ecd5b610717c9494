// Drives the flows of flow-definitions.ts, records what their steps report, and checks it.
import { setTimeout as sleep } from 'node:timers/promises'
import { accountCount, eventCount, ratePerSecond, roundMs, scheduleCount, startsPerRound } from './flow-sizes.ts'

interface Statement {
  account: number
  hasEntered?: true
  /** The event values that it consumed, in order. */
  received?: string
}

const minuteMs = 60_000
const createRange = (length: number) => [...Array(length).keys()]

export class FlowWorkload {
  readonly #statements: Statement[] = []
  /** By account: the first report of each step that begins or ends the work under the mutex. */
  readonly #boundaries = createRange(accountCount).map((): string[] => [])
  readonly #runTimes: number[] = []
  readonly #txIdsByExternalId = new Map<string, Set<string>>()
  readonly #startTime = Date.now()
  #stopTime = Infinity
  readonly #operations
  readonly #sendWithRetries

  constructor(operations, sendWithRetries: (afterMs: number, send: () => Promise<unknown>) => Promise<void>) {
    this.#operations = operations
    this.#sendWithRetries = sendWithRetries
    for (const account of createRange(accountCount)) void this.#runAccount(account)
  }

  stop() {
    this.#stopTime = Math.min(this.#stopTime, Date.now())
  }

  countUnfinished() {
    const unstartedIds = this.#listScheduledIds().filter((id) => !this.#txIdsByExternalId.has(id))
    return unstartedIds.length + this.#statements.filter(({ received }) => received === undefined).length
  }

  /** Returns the response to a step's or a schedule's report. */
  handleReport([action, first, second]: string[]) {
    if (action === 'isScheduled') return Number(first) <= this.#stopTime
    const statement = this.#statements[Number(first)]!
    if (action === 'run') this.#runTimes.push(Number(first))
    if (action === 'scheduled') this.#txIdsByExternalId.getOrInsert(first!, new Set()).add(second!)
    if (action === 'enter' && !statement.hasEntered) {
      statement.hasEntered = true
      this.#boundaries[statement.account]!.push(`enter ${first}`)
    }
    if (action === 'leave' && statement.received === undefined) {
      statement.received = second!
      this.#boundaries[statement.account]!.push(`leave ${first}`)
    }
    return true
  }

  check() {
    const runTimes = this.#runTimes.toSorted((a, b) => a - b)
    const scheduledIds = this.#listScheduledIds()
    const expectedValues = createRange(eventCount).join(',')
    const errors = [
      ...this.#statements.flatMap(({ received }, index) =>
        received === expectedValues ? [] : `Statement ${index} consumed the events [${received}]`,
      ),
      ...createRange(accountCount).flatMap((account) => this.#checkMutex(account)),
      ...runTimes.flatMap((time, index) =>
        time - (runTimes[index - ratePerSecond] ?? 0) >= 1000 ? [] : `The rate was exceeded at ${time}`,
      ),
      ...[...new Set([...scheduledIds, ...this.#txIdsByExternalId.keys()])].flatMap((id) => {
        const startCount = this.#txIdsByExternalId.get(id)?.size ?? 0
        return startCount === 1 ? [] : `${id} started ${startCount} transactions`
      }),
    ]
    const counts = {
      mutexHolders: this.#statements.length,
      events: this.#statements.length * eventCount,
      resourceRuns: runTimes.length,
      scheduledTimes: scheduledIds.length,
    }
    return { errors: errors.slice(0, 20), counts }
  }

  /** The holders must not overlap, and must follow the order of their acknowledged starts. */
  #checkMutex(account: number) {
    const expected = this.#statements.flatMap((each, index) =>
      each.account === account ? [`enter ${index}`, `leave ${index}`] : [],
    )
    const actual = this.#boundaries[account]!
    const index = expected.findIndex((entry, position) => entry !== actual[position])
    return index < 0 ? [] : `The mutex of account ${account} saw "${actual[index]}", not "${expected[index]}"`
  }

  #listScheduledIds() {
    const ids: string[] = []
    const lastTime = Math.min(this.#stopTime, Date.now())
    for (let time = Math.ceil(this.#startTime / minuteMs) * minuteMs; time <= lastTime; time += minuteMs) {
      for (const index of createRange(scheduleCount))
        ids.push(`schedule:minutely-${index}:${new Date(time).toISOString()}`)
    }
    return ids
  }

  async #runAccount(account: number) {
    await sleep((account * roundMs) / accountCount)
    for (; Date.now() < this.#stopTime; await sleep(roundMs)) {
      for (let count = 0; count < startsPerRound && Date.now() < this.#stopTime; count++) {
        await this.#startStatement(account)
      }
    }
  }

  async #startStatement(account: number) {
    const index = this.#statements.push({ account }) - 1
    const request = {
      transactionType: 'statement',
      data: { account, index },
      metadata: { externalId: `flow-${index}` },
    }
    let txId = ''
    await this.#sendWithRetries(0, async () => {
      txId = (await this.#operations.start({ owner: `owner-${account % 5}`, ...request })).metadata.txId
    })
    void this.#sendEvents(txId, index)
  }

  /** Every third event is followed by a repeat of the one before it. */
  async #sendEvents(txId: string, index: number) {
    const send = (value: number) => () => this.#operations.sendEvent(txId, 'item', value, { eventId: `event-${value}` })
    for (const value of createRange(eventCount)) {
      await this.#sendWithRetries((index * value) % 150, send(value))
      if (value % 3 === 1) await this.#sendWithRetries(0, send(value - 1))
    }
  }
}
