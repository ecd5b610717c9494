import type { EventDefinition, SwitchDefinition } from '../definition/define-message.ts'
import type { Stored } from '../definition/flow.ts'
import {
  type Ended,
  type OnceCall,
  type ReceivedEvent,
  type ReceiveOptions,
  resultKind,
  type Retry,
  type RetryOptions,
  type RollbackStep,
  type StepStart,
  type Stuck,
  type Succeeded,
  type WokeBy,
} from '../definition/step.ts'
import { addReference } from '../operations/events.ts'
import { assertSwitchAccepted, encodeSwitch } from '../operations/switches.ts'
import { limits } from '../model/limits.ts'
import type { Log, LogAttributes } from '../model/log.ts'
import type { StepData } from '../model/views.ts'
import { computeDigest } from '../model/ids.ts'
import { encodeValue, parseJson } from '../model/json.ts'
import { checkEventName, checkSwitchName, toId } from '../model/names.ts'
import { applyDefinition, checkReceiveLimit, readEvents } from './event-reader.ts'
import type { OnceCalls } from './once-calls.ts'
import { enqueueWrite, guardCall, isAborted, prepareOrInterrupt, type RunControl } from './run-control.ts'
import { startFromStep } from './step-start.ts'

type Control = RunControl & { readonly onceCalls: OnceCalls }

/** The `step` that an app's code is given, for one run. */
export class StepContext implements RollbackStep {
  readonly definition: StepData
  readonly txId: string
  readonly owner: string
  readonly externalId: string | null
  readonly retryCounter: number
  readonly sleepingSince: number | null
  readonly wokeBy: WokeBy
  readonly #control: Control
  readonly #entry: number
  readonly #inputText: string | undefined
  readonly #outputText: string | undefined
  #input: unknown
  readonly #stateText: string | undefined
  #output: unknown
  #state: unknown

  constructor(control: Control, definition: StepData) {
    const { tx, undone } = control
    const { fields, cursor } = tx
    this.definition = definition
    this.txId = tx.txId
    this.owner = tx.owner
    this.externalId = fields.get('externalId') ?? null
    this.retryCounter = tx.getNumber('retry_counter')
    this.sleepingSince = tx.getNumber('retry_sleepingSince') || null
    this.wokeBy = (fields.get('wokeBy') ?? 'start') as WokeBy
    this.#control = control
    this.#entry = undone?.entry ?? cursor.step!.entry
    this.#inputText = fields.get(undone?.input ?? cursor.input)
    this.#stateText = cursor.step!.stateBytes ? fields.get('stepState') : undefined
    this.#outputText = undone && !undone.status ? fields.get(undone.output ?? undone.input) : undefined
  }

  get input(): unknown {
    return (this.#input ??= parseJson(this.#inputText!))
  }

  get output(): unknown {
    return (this.#output ??= this.#outputText && parseJson(this.#outputText))
  }

  get state(): unknown {
    return (this.#state ??= this.#stateText && parseJson(this.#stateText))
  }

  get now(): number {
    return this.#control.engine.store.clock.now()
  }

  get signal(): AbortSignal {
    const control = this.#control
    control.abortController ??= new AbortController()
    if (isAborted(control)) control.abortController.abort(control.endedBy)
    return control.abortController.signal
  }

  get log(): Log {
    const { log } = this.#control.engine.options
    const at =
      (level: keyof Log): Log['info'] =>
      (message: string, attributes?: LogAttributes) =>
        log[level](message, { ...attributes, txId: this.txId, stepType: this.definition.stepType })
    return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') }
  }

  // The calls are getters, so that they work when a step takes its argument apart and cost nothing until then.

  get idempotencyKey(): RollbackStep['idempotencyKey'] {
    return (name: string): string => this.#computeIdempotencyKey(toId(name, 'The name'))
  }

  get getSwitch(): RollbackStep['getSwitch'] {
    return <Value>(definition: string | SwitchDefinition) =>
      this.#guardCall(async () => {
        const { tx, writes } = this.#control
        const name = prepareOrInterrupt(this.#control, () => checkSwitchName(definition))
        const text =
          tx.isCurrent && !writes
            ? this.#readFromClaim(name)
            : await this.#write(
                () => name,
                () => tx.modify((lease) => lease.acknowledgeSwitch(this.txId, name)),
              )
        const value = text ? parseJson(text) : undefined
        return (text && typeof definition === 'object' ? await applyDefinition(definition, value) : value) as
          Value | undefined
      })
  }

  get setSwitch(): RollbackStep['setSwitch'] {
    return (definition: string | SwitchDefinition, value: unknown): Promise<boolean> =>
      this.#write(
        () => {
          const name = checkSwitchName(definition)
          return { name, encoded: encodeSwitch(name, value) }
        },
        async ({ name, encoded }) => {
          const status = await this.#control.tx.modify((lease) => lease.setOwnSwitch(this.txId, name, encoded))
          assertSwitchAccepted(status, this.txId, name)
          return status === 'ok'
        },
      )
  }

  /** It takes its turn among the writes, so that concurrent calls receive different events. */
  get receiveEvents(): RollbackStep['receiveEvents'] {
    return <Value>(definition: string | EventDefinition, options?: ReceiveOptions) =>
      this.#write(
        () => ({ name: checkEventName(definition), limit: checkReceiveLimit(options) }),
        async ({ name, limit }) => {
          const { tx } = this.#control
          const { events, received } = await readEvents(tx, name, limit)
          if (typeof definition === 'object') {
            for (const event of events) event.value = await applyDefinition(definition, event.value)
          }
          // A run that has ended never sees these events, so its commit must not consume them.
          if (events.length > 0 && !this.#control.endedBy) (tx.receivedEvents ??= new Map()).set(name, received)
          return events as ReceivedEvent<Value>[]
        },
      )
  }

  get startTransaction(): RollbackStep['startTransaction'] {
    return (name: string, request: StepStart): Promise<string> =>
      this.#guardCall(async () => {
        const { engine, onceCalls } = this.#control
        const key = `startTransaction:${toId(name, 'The name of a startTransaction')}`
        const externalId = `step:${this.#computeIdempotencyKey(key)}`
        const effect = (): Promise<string> => startFromStep(engine, this.owner, externalId, request)
        return (await onceCalls.call(key, () => guardCall(this.#control, effect))) as string
      })
  }

  get progressReport(): RollbackStep['progressReport'] {
    return (value: unknown): Promise<void> =>
      this.#write(
        () => encodeValue(value, 'its progress report', limits.progressBytes),
        (text) => this.#control.tx.modify((lease) => lease.reportProgress(this.txId, text)),
      )
  }

  get addReference(): RollbackStep['addReference'] {
    return (reference: string): Promise<void> =>
      this.#write(
        () => toId(reference, 'A reference'),
        async (checked) => {
          const { engine, tx } = this.#control
          const field = `reference:${checked}`
          if ((tx.pending?.set.get(field) ?? (await tx.loadField(field))) === 'added') return
          await tx.storeFields(new Map([[field, 'pending']]), tx.fields.has(field) ? 0 : Buffer.byteLength(field))
          const holder = await addReference(engine, tx.txId, checked)
          tx.getPendingChanges().set.set(field, holder ? 'refused' : 'added')
          if (holder) throw new Error(`The reference belongs to ${holder}, which has not finished`)
        },
      )
  }

  get recall(): RollbackStep['recall'] {
    return <Value>(name: string): Value | undefined => {
      if (this.#control.endedBy) throw this.#control.endedBy
      return this.#control.onceCalls.values.recall(toId(name, 'The name of a once')) as Value | undefined
    }
  }

  get once(): RollbackStep['once'] {
    return <Value>(name: string, call: (context: OnceCall) => Value | Promise<Value>): Promise<Stored<Value>> =>
      this.#guardCall(async () => {
        const key = toId(name, 'The name of a once')
        const effect = (maybeRan: boolean): unknown => call({ idempotencyKey: this.idempotencyKey(key), maybeRan })
        return (await this.#control.onceCalls.call(key, effect)) as Stored<Value>
      })
  }

  succeeded(output?: undefined, note?: string): Succeeded<undefined>
  succeeded<Output>(output: Output, note?: string): Succeeded<Output>
  succeeded(output?: unknown, note?: string): Succeeded<unknown> {
    return { [resultKind]: 'succeeded', output, note }
  }

  failed(note: string, output?: unknown): Ended {
    return { [resultKind]: 'failed', note, output }
  }

  aborted(note: string, output?: unknown): Ended {
    return { [resultKind]: 'aborted', note, output }
  }

  retry(options: RetryOptions = {}): Retry {
    return { [resultKind]: 'retry', options }
  }

  stuck(note: string): Stuck {
    return { [resultKind]: 'stuck', note }
  }

  #computeIdempotencyKey(name: string): string {
    return computeDigest(`${this.txId} ${this.#entry} ${name}`)
  }

  /** Saves a woken step a round trip. The flag is cleared with the commit, or sooner if the run goes on. */
  #readFromClaim(name: string): string | undefined {
    const { tx } = this.#control
    const [acknowledgement = 'read', changedAt = ''] = tx.fields.get(`switchState:${name}`)?.split(' ') ?? []
    if (acknowledgement !== 'read') {
      tx.getPendingChanges().readSwitches.set(name, changedAt)
      setImmediate(() => this.#acknowledgeReads())
    }
    return tx.fields.get(`switch:${name}`)
  }

  #acknowledgeReads(): void {
    const { tx, endedBy } = this.#control
    if (endedBy || !tx.pending?.readSwitches.size) return
    const reads = [...tx.pending.readSwitches]
    tx.pending.readSwitches.clear()
    for (const read of reads)
      void this.#write(
        () => read,
        ([name, changedAt]) => tx.modify((lease) => lease.acknowledgeSwitch(this.txId, name, changedAt)),
      )
  }

  #guardCall<Value>(call: () => Promise<Value>): Promise<Value> {
    const { endedBy } = this.#control
    if (!endedBy) return guardCall(this.#control, call)
    const rejection = Promise.reject(endedBy)
    rejection.catch(() => {})
    return rejection
  }

  /** Takes the arguments as they are now, and writes them after the run's earlier writes. */
  #write<Args, Value>(prepare: () => Args, write: (args: Args) => Promise<Value>): Promise<Value> {
    const control = this.#control
    this.#acknowledgeReads()
    return this.#guardCall(async () => {
      const args = prepareOrInterrupt(control, prepare)
      return enqueueWrite(control, async () => {
        this.#assertNotAborted()
        const value = await write(args)
        this.#assertNotAborted()
        return value
      })
    })
  }

  #assertNotAborted(): void {
    if (isAborted(this.#control)) throw this.#control.endedBy!
  }
}
