export interface BatchReply<Result> {
  /** The results of the first so many items. The others are sent again. */
  results: (Result | Error)[]
  /** The results are withheld until this resolves. */
  invoked?: Promise<unknown> | undefined
}

export interface BatchOptions<Item, Result> {
  send(items: Item[]): Promise<BatchReply<Result>>
  /** About how many characters an item adds to the call. */
  measure(item: Item): number
}

interface Waiting<Item, Result> {
  item: Item
  resolve(result: Result | Promise<Result>): void
  reject(error: unknown): void
}

// These keep a script call to a few milliseconds.
const maxItems = 128
const maxCharacters = 512 * 1024
/** Items that arrive while this many calls are in flight share the next. */
const maxCalls = 2

/** Lets the operations that arrive together share one script call. */
export class Batcher<Item, Result> {
  readonly #options: BatchOptions<Item, Result>
  #waiting: Waiting<Item, Result>[] = []
  #nextIndex = 0
  #callCount = 0
  #isScheduled = false

  constructor(options: BatchOptions<Item, Result>) {
    this.#options = options
  }

  add(item: Item): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ item, resolve, reject })
      this.#schedule()
    })
  }

  get #canSend(): boolean {
    return this.#callCount < maxCalls && this.#nextIndex < this.#waiting.length
  }

  #schedule(): void {
    if (this.#isScheduled || !this.#canSend) return
    this.#isScheduled = true
    setImmediate(() => {
      this.#isScheduled = false
      while (this.#canSend) void this.#sendBatch(this.#takeBatch())
    })
  }

  #takeBatch(): Waiting<Item, Result>[] {
    const start = this.#nextIndex
    let end = start
    for (let characterCount = 0; end < this.#waiting.length && end - start < maxItems; end++) {
      characterCount += this.#options.measure(this.#waiting[end]!.item)
      if (end > start && characterCount > maxCharacters) break
    }
    const batch = this.#waiting.slice(start, end)
    this.#nextIndex = end
    if (end * 2 >= this.#waiting.length) {
      this.#waiting = this.#waiting.slice(end)
      this.#nextIndex = 0
    }
    return batch
  }

  async #sendBatch(batch: Waiting<Item, Result>[]): Promise<void> {
    this.#callCount++
    try {
      while (batch.length > 0) {
        const { results, invoked } = await this.#options.send(batch.map(({ item }) => item))
        results.forEach((result, index) => {
          if (result instanceof Error) batch[index]!.reject(result)
          else batch[index]!.resolve(invoked ? invoked.then(() => result) : result)
        })
        batch = batch.slice(results.length)
      }
    } catch (error) {
      // The items that are still waiting would each wait for the same failure in turn.
      for (const waiting of [...batch, ...this.#waiting.slice(this.#nextIndex)]) waiting.reject(error)
      this.#waiting = []
      this.#nextIndex = 0
    } finally {
      this.#callCount--
      this.#schedule()
    }
  }
}
