interface Waiter {
  holder: object
  byteCount: number
  admit: () => void
}

/**
 * Bounds the bytes of payload that a worker's jobs hold. The oldest holder is always admitted, however much it asks for,
 * so holders that wait for more cannot deadlock.
 */
export class MemoryBudget {
  /** In the order in which they first took bytes. */
  readonly #bytesByHolder = new Map<object, number>()
  #waiters: Waiter[] = []
  readonly #totalBytes: number
  #usedBytes = 0

  constructor(totalBytes: number) {
    this.#totalBytes = totalBytes
  }

  get isExhausted(): boolean {
    return this.#waiters.length > 0 || this.#usedBytes >= this.#totalBytes
  }

  /** Counts bytes that `holder` already has in memory, or with a negative `byteCount`, has dropped. */
  add(holder: object, byteCount: number): void {
    this.#count(holder, byteCount)
    if (byteCount < 0) this.#admitWaiters()
  }

  /** Whether `holder` may keep what it has and take `byteCount` more. */
  admits(holder: object, byteCount: number): boolean {
    const [oldest = holder] = this.#bytesByHolder.keys()
    return oldest === holder || this.#usedBytes + byteCount <= this.#totalBytes
  }

  acquire(holder: object, byteCount: number): Promise<void> {
    return new Promise((admit) => {
      this.#waiters.push({ holder, byteCount, admit })
      this.#admitWaiters()
    })
  }

  /** Releases all of `holder`'s bytes. Its pending `acquire` calls resolve without taking any. */
  release(holder: object): void {
    const byteCount = this.#bytesByHolder.get(holder)
    if (byteCount === undefined && this.#waiters.length === 0) return
    this.#bytesByHolder.delete(holder)
    this.#usedBytes -= byteCount ?? 0
    for (const waiter of this.#waiters) if (waiter.holder === holder) waiter.admit()
    this.#waiters = this.#waiters.filter((waiter) => waiter.holder !== holder)
    this.#admitWaiters()
  }

  #count(holder: object, byteCount: number): void {
    this.#bytesByHolder.set(holder, (this.#bytesByHolder.get(holder) ?? 0) + byteCount)
    this.#usedBytes += byteCount
  }

  #admitWaiters(): void {
    this.#waiters = this.#waiters.filter(({ holder, byteCount, admit }) => {
      if (!this.admits(holder, byteCount)) return true
      this.#count(holder, byteCount)
      admit()
      return false
    })
  }
}
