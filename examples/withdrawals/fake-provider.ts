// A fake wallet service and bank. Every call honours its idempotency key.

export const closedIban = 'closed'

/** The wallets' credits (positive) and debits (negative) that were not voided, by idempotency key. */
export const walletLedger = new Map<string, { accountId: string; amount: number }>()
/** The bank's transfers, by idempotency key. */
export const bankLedger = new Map<string, { iban: string; amount: number }>()
const voidedKeys = new Set<string>()

/** A 429 response. The bank has not processed the request. */
export class RateLimitError extends Error {
  readonly retryAfterMs: number

  constructor(retryAfterMs: number) {
    super(`The bank's rate limit was exceeded; retry after ${retryAfterMs} ms`)
    this.retryAfterMs = retryAfterMs
  }
}

export const wallet = {
  getBalance: async (accountId: string) =>
    walletLedger.values().reduce((sum, entry) => sum + (entry.accountId === accountId ? entry.amount : 0), 0),

  /** It does not check the balance. */
  createDebit: async (accountId: string, amount: number, key: string) => {
    if (!voidedKeys.has(key)) walletLedger.getOrInsert(key, { accountId, amount: -amount })
  },

  /** Reverses the debit that was requested with `key`. If that request has not arrived yet, it will be ignored. */
  voidDebit: async (key: string) => {
    walletLedger.delete(key)
    voidedKeys.add(key)
  },
}

export const bank = {
  createTransfer: async (iban: string, amount: number, key: string) => {
    if (iban !== closedIban) bankLedger.getOrInsert(key, { iban, amount })
    return { id: `transfer_${key}`, isAccepted: bankLedger.has(key) }
  },
}
