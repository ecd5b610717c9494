/** Redis's time, as of its latest reply and advanced by the local clock. */
export class Clock {
  #realOffset: number | undefined
  #offset = 0
  #latest = 0

  /**
   * Redis read its clock between `sentAt` and now. The offset changes only if it contradicts that, so a reply that waited
   * behind a blocked event loop does not set the clock back.
   */
  observe(real: number, now: number, sentAt: number): void {
    this.#realOffset = Math.min(Math.max(this.#realOffset ?? -Infinity, real - Date.now()), real - sentAt)
    this.#offset = this.#realOffset + now - real
    this.#latest = Math.max(this.#latest, now)
  }

  /** Engine time. It is never before a time that Redis has reported, so a step that a timer woke sees it as past. */
  now(): number {
    return Math.max(Date.now() + this.#offset, this.#latest)
  }

  /** What Redis's real clock shows when the local one shows `local`. */
  toReal(local: number): number {
    return local + (this.#realOffset ?? 0)
  }
}
