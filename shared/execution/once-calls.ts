import { findDescriptorError } from '../model/descriptors.ts'
import { isInterruptedRequest } from '../model/error-causes.ts'
import { encodeOnceValue, OnceValues } from './once-values.ts'
import { enqueueWrite, isAborted, OnceReusedError, prepareOrInterrupt, type RunControl } from './run-control.ts'

/** The `once` calls of one run. A call may outlive the run: its value is stored until `close`. */
export class OnceCalls {
  readonly values: OnceValues
  readonly #control: RunControl
  /** Names that are pending or have resolved. */
  readonly #usedNames = new Set<string>()
  /** Names that were called, and whose value has not been stored. */
  readonly #unstoredNames = new Set<string>()
  readonly #pending = new Set<Promise<void>>()
  #isClosed = false
  #hasRejection = false
  #hasInterruptedRequest = false

  constructor(control: RunControl) {
    this.#control = control
    this.values = new OnceValues(control.tx, control.undone?.once)
  }

  get isPending(): boolean {
    return this.#pending.size > 0
  }

  get hasUnstoredValue(): boolean {
    return this.#unstoredNames.size > 0
  }

  /** Whether a provider may still be processing a request. */
  mayBeInProgress(countsAnyRejection: boolean): boolean {
    return this.isPending || this.#hasInterruptedRequest || (countsAnyRejection && this.#hasRejection)
  }

  /** Resolves to the stored value of `name`, calling `effect` first if there is none. */
  async call(name: string, effect: (maybeRan: boolean) => unknown): Promise<unknown> {
    if (this.values.belongsToInvoke(name)) {
      throw new Error(`once("${name}") was used by invoke, so it would skip this call: use another name, or recall`)
    }
    if (this.#usedNames.has(name)) {
      const error = new OnceReusedError(`once("${name}") was called twice in one run; give each call its own name`)
      this.#control.interrupt(error)
      throw error
    }
    this.#usedNames.add(name)
    if (!this.values.has(name)) {
      const pending = this.#callAndStore(name, effect)
      this.#pending.add(pending)
      try {
        await pending
      } catch (error) {
        this.#usedNames.delete(name)
        throw error
      } finally {
        this.#pending.delete(pending)
      }
      if (isAborted(this.#control)) throw this.#control.endedBy!
      await this.values.reload(name, this.#control)
    }
    return this.values.recall(name)
  }

  async waitUntilSettled(): Promise<void> {
    await Promise.allSettled(this.#pending)
  }

  close(): void {
    this.#isClosed = true
  }

  async #callAndStore(name: string, effect: (maybeRan: boolean) => unknown): Promise<void> {
    const control = this.#control
    const { cursor, fields } = control.tx
    const maybeRan = cursor.step!.outcomeUnknown === true || this.#unstoredNames.has(name) || fields.has('rebuiltAt')
    this.#unstoredNames.add(name)
    const text = await this.#runEffect(name, () => effect(maybeRan))
    await enqueueWrite(control, async () => {
      await this.values.store(name, text)
      this.#unstoredNames.delete(name)
    })
  }

  /** Resolves to the value as text, so that the value itself is not held while it is stored. */
  async #runEffect(name: string, effect: () => unknown): Promise<string> {
    const control = this.#control
    let value: unknown
    try {
      value = await effect()
    } catch (error) {
      this.#hasRejection ||= !findDescriptorError(error)
      this.#hasInterruptedRequest ||= isAborted(control) || isInterruptedRequest(error)
      throw error
    }
    if (this.#isClosed) throw control.endedBy!
    const text = prepareOrInterrupt(control, () => encodeOnceValue(name, value))
    control.tx.holdPayload(text)
    return text
  }
}
