import type { psp } from '../../unit/types/psp.ts'

type ProviderSdk = typeof psp

interface LedgerEntry {
  type: 'charge' | 'refund' | 'transfer'
  id: string
  amount: number
  key: string
}

/** Charges and refunds honour idempotency keys. Transfers do not: each request pays. */
export class FakeProvider implements ProviderSdk {
  readonly ledger: LedgerEntry[] = []
  /** Decides when a transfer request is recorded in `ledger`, and whether its caller gets a response. */
  handleTransfer = (recordTransfer: () => LedgerEntry): Promise<LedgerEntry> => Promise.resolve(recordTransfer())

  listEntries(): string[] {
    return this.ledger.map(({ type, amount }) => `${type} ${amount}`)
  }

  async charge({ amount }: { amount: number }, key: string) {
    return this.#findEntry('charge', key) ?? this.#recordEntry('charge', amount, key)
  }

  async refund(chargeId: string, key: string) {
    const charge = this.ledger.find(({ id }) => id === chargeId)
    if (!charge) throw new Error(`There is no charge with the id ${chargeId}`)
    if (!this.#findEntry('refund', key)) this.#recordEntry('refund', charge.amount, key)
  }

  async voidByKey(key: string) {
    const charge = this.#findEntry('charge', key)
    if (charge) await this.refund(charge.id, key)
  }

  transfer(_iban: string, amount: number, reference: string) {
    return this.handleTransfer(() => this.#recordEntry('transfer', amount, reference))
  }

  async findTransfer(reference: string) {
    return this.#findEntry('transfer', reference)
  }

  #findEntry(type: LedgerEntry['type'], key: string) {
    return this.ledger.find((entry) => entry.type === type && entry.key === key)
  }

  #recordEntry(type: LedgerEntry['type'], amount: number, key: string) {
    const entry = { type, id: `${type}-${this.ledger.length}`, amount, key }
    this.ledger.push(entry)
    return entry
  }
}
