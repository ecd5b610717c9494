import { setTimeout as sleep } from 'node:timers/promises'
import { separator } from '../model/fields.ts'
import { generateId, getRandomPart } from '../model/ids.ts'
import type { SummaryValues } from '../model/summary.ts'
import type { Store } from './store.ts'

/** Separates the replies that a runner sends as one list entry. */
export const replySeparator = '\x1e'

const blockSeconds = 5
const entriesPerPop = 500

/** One long poll's subscription to the replies about its transaction. */
export interface Listener extends Disposable {
  /** The next reply: a summary, or only its txId. Undefined after `timeoutMs`, or when a reply may have been lost. */
  receive(timeoutMs: number): Promise<SummaryValues | undefined>
}

interface Slot {
  reply: SummaryValues | undefined
  isDue: boolean
  wake: (() => void) | undefined
}

function deliverReply(slot: Slot, reply: SummaryValues | undefined): void {
  slot.reply = reply ?? slot.reply
  slot.isDue = true
  slot.wake?.()
}

/** Where this process's long polls get their replies: a list on each shard, on which one connection blocks for all. */
export class ReplyQueue {
  readonly id = generateId().slice(0, 16)
  readonly #store: Store
  readonly #slots: Map<string, Slot[]>[] = []
  readonly #receivingShards = new Set<number>()

  constructor(store: Store) {
    this.#store = store
  }

  /** Listen before registering the long poll in Redis, so that no reply can arrive too early. */
  listen(shard: number, randomPart: string): Listener {
    const slots = (this.#slots[shard] ??= new Map())
    const slot: Slot = { reply: undefined, isDue: false, wake: undefined }
    const siblings: Slot[] = slots.getOrInsert(randomPart, [])
    siblings.push(slot)
    return {
      receive: (timeoutMs) =>
        new Promise((resolve) => {
          const timer = slot.isDue ? undefined : setTimeout(deliverReply, timeoutMs, slot, undefined)
          slot.wake = (): void => {
            clearTimeout(timer)
            resolve(slot.reply)
            Object.assign(slot, { reply: undefined, isDue: false, wake: undefined })
          }
          if (slot.isDue) slot.wake()
          else if (!this.#receivingShards.has(shard)) void this.#runReceiveLoop(shard, slots)
        }),
      [Symbol.dispose]: () => {
        siblings.splice(siblings.indexOf(slot), 1)
        if (siblings.length === 0) slots.delete(randomPart)
      },
    }
  }

  async #runReceiveLoop(shard: number, slots: Map<string, Slot[]>): Promise<void> {
    this.#receivingShards.add(shard)
    const connection = this.#store.borrowConnection()
    const key = this.#store.getKey(shard, `replies:${this.id}`)
    while (slots.size > 0) {
      try {
        const popped = await connection.send(
          (client) => client.blmpop(blockSeconds, 1, key, 'LEFT', 'COUNT', entriesPerPop),
          blockSeconds * 1000 + 2000,
        )
        for (const reply of popped?.[1].flatMap((entry) => entry.split(replySeparator)) ?? []) {
          for (const slot of slots.get(getRandomPart(reply)) ?? []) deliverReply(slot, reply.split(separator))
        }
      } catch {
        // Each long poll now reads for itself, and so meets and reports any lasting fault.
        if (!connection.isClosed) await sleep(100)
        for (const slot of [...slots.values()].flat()) deliverReply(slot, undefined)
        if (connection.isClosed) break
      }
    }
    this.#receivingShards.delete(shard)
    this.#store.returnConnection(connection)
  }
}
