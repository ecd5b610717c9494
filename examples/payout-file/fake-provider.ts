// A fake bank that honours idempotency keys.

export const closedIban = 'closed'

/** The bank's transfers, by idempotency key. */
export const ledger = new Map<string, { iban: string; amount: number }>()

export const bank = {
  createTransfer: async (iban: string, amount: number, key: string) => {
    if (iban !== closedIban) ledger.getOrInsert(key, { iban, amount })
    return { id: `transfer_${key}`, isAccepted: ledger.has(key) }
  },
}
