export interface LedgerEntry {
  kind: 'charge' | 'refund' | 'transfer'
  amount: number
}

/** The fake provider's in-memory record of payments, with at most one entry for each idempotency key. */
export class Ledger {
  readonly #entries = new Map<string, LedgerEntry>()
  readonly #voidedKeys = new Set<string>()

  addEntry(key: string, entry: LedgerEntry): void {
    if (!this.#entries.has(key)) this.#entries.set(key, entry)
  }

  voidEntry(key: string): void {
    this.#entries.delete(key)
    this.#voidedKeys.add(key)
  }

  isVoided(key: string): boolean {
    return this.#voidedKeys.has(key)
  }

  /** Returns the sum of the amounts of each kind, in cents. */
  getTotals(): Record<LedgerEntry['kind'], number> {
    const totals = { charge: 0, refund: 0, transfer: 0 }
    for (const { kind, amount } of this.#entries.values()) totals[kind] += amount
    return totals
  }

  clear(): void {
    this.#entries.clear()
    this.#voidedKeys.clear()
  }
}
