import { LimitError } from '../model/errors.ts'
import { limits } from '../model/limits.ts'
import { encodeValue, formatBytes, parseJson } from '../model/json.ts'
import type { LeasedTransaction } from './leased-transaction.ts'
import type { RunControl } from './run-control.ts'

/** The fields `once:<number>` for a range of numbers. Each holds a name, a line break and JSON, or none for undefined. */
export function getOnceFields([from, to]: readonly [number, number]): string[] {
  return Array.from({ length: to - from }, (_, index) => `once:${from + index}`)
}

function readValues(tx: LeasedTransaction, range: readonly [number, number]): Map<string, string> {
  return new Map(getOnceFields(range).map((field) => tx.fields.get(field)!.split('\n') as [string, string]))
}

/** What `once` has stored for one step, and in a rollback or an abandon, for the `invoke` that it undoes. */
export class OnceValues {
  readonly #tx: LeasedTransaction
  readonly #own: Map<string, string>
  readonly #ofInvoke: Map<string, string>
  readonly #droppedFields = new Map<string, { field: string; byteCount: number }>()

  constructor(tx: LeasedTransaction, ofInvoke: readonly [number, number] = [0, 0]) {
    this.#tx = tx
    this.#own = readValues(tx, [tx.cursor.step!.onceFrom, tx.getNumber('onceCount')])
    this.#ofInvoke = readValues(tx, ofInvoke)
  }

  has(name: string): boolean {
    return this.#own.has(name)
  }

  belongsToInvoke(name: string): boolean {
    return this.#ofInvoke.has(name)
  }

  recall(name: string): unknown {
    const text = this.#own.get(name) ?? this.#ofInvoke.get(name)
    return text ? parseJson(text) : undefined
  }

  /** `text` is from `encodeOnceValue`. If the runner is short of memory, the value is dropped until `reload`. */
  async store(name: string, text: string): Promise<void> {
    const tx = this.#tx
    const bytes = Buffer.byteLength(name) + Buffer.byteLength(text) + 16
    if (tx.size + bytes > limits.stateBytes) throw createStateLimitError(tx.size + bytes)
    const number = tx.getNumber('onceCount')
    const count = String(number + 1)
    const fields = new Map([
      [`once:${number}`, `${name}\n${text}`],
      ['onceCount', count],
    ])
    await tx.storeFields(fields, bytes)
    if (!tx.isLarge || tx.memory.admits(tx, 0)) return void this.#own.set(name, text)
    this.#droppedFields.set(name, { field: `once:${number}`, byteCount: text.length })
    tx.dropField(`once:${number}`)
    tx.memory.add(tx, -text.length)
  }

  /** Reads a value that `store` dropped, once there is memory for it. */
  async reload(name: string, control: RunControl): Promise<void> {
    const dropped = this.#droppedFields.get(name)
    if (!dropped) return
    if (!control.endedBy) await control.waitForMemory(dropped.byteCount)
    if (control.endedBy) throw control.endedBy
    this.#own.set(name, (await this.#tx.loadField(dropped.field))!.slice(name.length + 1))
  }
}

export function encodeOnceValue(name: string, value: unknown): string {
  return value === undefined ? '' : encodeValue(value, `the value of once("${name}")`)
}

export function createStateLimitError(bytes: number): LimitError {
  return new LimitError(
    `the transaction's state would be ${bytes} bytes; the limit is ${formatBytes(limits.stateBytes)}`,
  )
}
