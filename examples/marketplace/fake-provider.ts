// A fake fraud service, warehouse and payment processor. Every call honours its idempotency key.

export interface LedgerEntry {
  kind: 'reservation' | 'charge' | 'transfer' | 'reversal'
  orderId: string
  amount?: number
}

export const stolenCard = 'tok_stolen'
export const declinedCard = 'tok_declined'
export const soldOutSku = 'sold-out'

/** The requests that were accepted and not voided, by idempotency key. */
export const ledger = new Map<string, LedgerEntry>()
const voidedKeys = new Set<string>()

function recordEntry(key: string, entry: LedgerEntry, isValid = true) {
  if (isValid && !voidedKeys.has(key)) ledger.getOrInsert(key, entry)
  return { id: `${entry.kind}_${key}`, isAccepted: ledger.has(key) }
}

export const provider = {
  getRiskScore: async (card: string) => (card === stolenCard ? 99 : 5),

  reserveStock: async (orderId: string, sku: string, key: string) =>
    recordEntry(key, { kind: 'reservation', orderId }, sku !== soldOutSku),

  createCharge: async (orderId: string, card: string, amount: number, key: string) =>
    recordEntry(key, { kind: 'charge', orderId, amount }, card !== declinedCard),

  /** Reverses the request that was made with `key`. If that request has not arrived yet, it will be declined. */
  voidRequest: async (key: string) => {
    ledger.delete(key)
    voidedKeys.add(key)
  },

  createTransfer: async (orderId: string, _sellerId: string, amount: number, key: string) =>
    recordEntry(key, { kind: 'transfer', orderId, amount }),

  /** Debits the seller by what the order paid out, if anything. An order's transfer is reversed at most once. */
  reverseTransfer: async (orderId: string, key: string) => {
    const entries = [...ledger.values()].filter((entry) => entry.orderId === orderId)
    const transfer = entries.find(({ kind }) => kind === 'transfer')
    const isReversed = entries.some(({ kind }) => kind === 'reversal')
    if (transfer && !isReversed) recordEntry(key, { ...transfer, kind: 'reversal' })
    return { amount: ledger.get(key)?.amount ?? 0 }
  },
}
