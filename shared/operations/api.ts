import { setTimeout as sleep } from 'node:timers/promises'
import type { CommonOperations, Id, StartMetadata } from '../client/common-operations.ts'
import type { App } from '../definition/app.ts'
import type { InputOf, OutputOf, PipelineName } from '../definition/infer.ts'
import { abort, cancel, redeliver, resume, skip, wake } from './control.ts'
import type { Engine } from './engine.ts'
import { list } from './list.ts'
import { waitForSummary } from './long-poll.ts'
import { findExternalId, readSummary } from './read.ts'
import { setPaused } from './pause.ts'
import { sendEvent } from './send-event.ts'
import { start } from './start.ts'
import { startBatch } from './start-batch.ts'
import { readState } from './state.ts'
import { readStats } from './stats.ts'
import { getSwitch, setSwitch } from './switches.ts'
import { getActiveTraceparent } from './traceparent.ts'
import { listUnhandledEvents } from './unhandled-events.ts'
import { UnavailableError } from '../model/errors.ts'
import { parseAbort } from './schemas/abort.ts'
import { parseListFilter } from './schemas/list.ts'
import { parseSkip } from './schemas/skip.ts'
import { parseEventWrite } from './schemas/event.ts'
import { parsePauseTarget } from './schemas/pause.ts'
import { parseOwnedStart, parseStart } from './schemas/start.ts'
import { parseSwitchWrite } from './schemas/switch.ts'
import { parseUnhandledEventFilter } from './schemas/unhandled-events.ts'
import type { State, Stats, Summary } from '../model/views.ts'
import { type Duration, toMs } from '../model/duration.ts'
import type { BatchResult } from '../model/requests.ts'
import { checkOwner, checkSwitchName, toId } from '../model/names.ts'

export type { StartMetadata }

export interface Start<A extends App, Name extends PipelineName<A>> {
  owner: string
  transactionType: Name
  data?: InputOf<A, Name>
  metadata?: StartMetadata | undefined
}

export type BatchStart<A extends App> = {
  [Name in PipelineName<A>]: Start<A, Name> & { metadata: { externalId: Id } }
}[PipelineName<A>]

/** The engine's operations, with an operator's permissions. */
export interface Operations<A extends App = App> extends CommonOperations<string, []> {
  start<Name extends PipelineName<A>>(request: Start<A, Name>): Promise<Summary<OutputOf<A, Name>>>
  /** Starts up to 1,000 transactions, each with an `externalId`, and gives a summary or an error for each, in order. */
  startBatch(requests: readonly BatchStart<A>[]): Promise<{ results: BatchResult[] }>
  /** Waits until the transaction is final or stuck. After `options.timeout`, it returns the current summary. */
  result<Data = unknown>(transaction: string | Summary<Data>, options?: { timeout?: Duration }): Promise<Summary<Data>>
  status<Data = unknown>(txId: string): Promise<Summary<Data>>
  state(txId: string): Promise<State>
  /** Returns the txId of the transaction that `owner` started with `externalId`, if any. */
  find(owner: string, externalId: string | number | bigint): Promise<string | undefined>
  stats(): Promise<Stats>
}

export interface EngineHolder {
  get(): Engine | Promise<Engine>
  close(): Promise<void>
}

const longPollOptions = { timeoutMs: 15_000 }
/** `result` gets the engine again at this interval, because a password rotation replaces the engine. */
const resultPollMs = 25_000
const maxOutageMs = 60_000
const applicationCaller = {}

/** Polls until `deadline`. It retries for up to `maxOutageMs` while Redis is unavailable, as during a failover. */
async function waitForResult(
  getEngine: () => Engine | Promise<Engine>,
  txId: string,
  deadline: number,
): Promise<Summary> {
  for (let unavailableSince: number | undefined; ;) {
    const currentEngine = await getEngine()
    try {
      const timeoutMs = Math.min(deadline - Date.now(), resultPollMs)
      const summary = await waitForSummary(currentEngine, txId, applicationCaller, { timeoutMs })
      const { completionTime, status } = summary.metadata
      if (completionTime || status === 'stuck' || Date.now() >= deadline) return summary
      unavailableSince = undefined
    } catch (error) {
      unavailableSince ??= Date.now()
      const shouldStop =
        currentEngine.store.connection.isClosed || Date.now() >= Math.min(deadline, unavailableSince + maxOutageMs)
      if (shouldStop || !(error instanceof UnavailableError)) throw error
      await sleep(250)
    }
  }
}

/** Treats a null `cursor` as absent, as the HTTP client does. */
function normalizeCursor(filter: { cursor?: string | null | undefined } | undefined): unknown {
  return filter?.cursor === null ? { ...filter, cursor: undefined } : filter
}

export function createOperations<A extends App = App>(source: Engine | EngineHolder): Operations<A> {
  const getEngine = (): Engine | Promise<Engine> => ('get' in source ? source.get() : source)
  const operations: Operations = {
    async start({ owner, ...body }) {
      const { request, poll } = parseStart(body, owner)
      request.traceparent = getActiveTraceparent()
      return start(await getEngine(), request, poll === 'long' ? longPollOptions : undefined)
    },
    async startBatch(requests) {
      const traceparent = getActiveTraceparent()
      return startBatch(await getEngine(), requests, (item) => ({ ...parseOwnedStart(item), traceparent }))
    },
    async result<Data>(transaction: string | Summary<Data>, { timeout }: { timeout?: Duration } = {}) {
      const txId = typeof transaction === 'object' ? transaction.metadata.txId : transaction
      const deadline = timeout === undefined ? Infinity : Date.now() + toMs(timeout, 'timeout')
      return (await waitForResult(getEngine, txId, deadline)) as Summary<Data>
    },
    status: async <Data>(txId: string) =>
      (await readSummary(await getEngine(), txId, applicationCaller)) as Summary<Data>,
    state: async (txId) => readState(await getEngine(), txId),
    find: async (owner, externalId) =>
      findExternalId(await getEngine(), checkOwner(owner), toId(externalId, 'externalId')),
    async setSwitch(txId, name, value, event) {
      const write = parseSwitchWrite(name, { ...event, value })
      return setSwitch(await getEngine(), txId, write, applicationCaller)
    },
    sendEvent: async (txId, name, value, options) =>
      sendEvent(await getEngine(), txId, parseEventWrite(name, { ...options, value }), applicationCaller),
    pause: async (target) => setPaused(await getEngine(), parsePauseTarget(target), true),
    unpause: async (target) => setPaused(await getEngine(), parsePauseTarget(target), false),
    getSwitch: async <Value>(txId: string, name: unknown) =>
      (await getSwitch(await getEngine(), txId, checkSwitchName(name), applicationCaller)) as Value | undefined,
    cancel: async (txId) => cancel(await getEngine(), txId, applicationCaller),
    wake: async (txId) => wake(await getEngine(), txId, applicationCaller),
    resume: async (txId) => resume(await getEngine(), txId, applicationCaller),
    skip: async (txId, request) => skip(await getEngine(), txId, parseSkip(request), applicationCaller),
    redeliver: async (txId) => redeliver(await getEngine(), txId, applicationCaller),
    abort: async (txId, note) => abort(await getEngine(), txId, parseAbort({ note }).note, applicationCaller),
    list: async (filter) => list(await getEngine(), parseListFilter(normalizeCursor(filter))),
    listUnhandledEvents: async (filter) =>
      listUnhandledEvents(await getEngine(), parseUnhandledEventFilter(normalizeCursor(filter))),
    stats: async () => readStats(await getEngine()),
    close: () => source.close(),
  }
  return operations as unknown as Operations<A>
}
