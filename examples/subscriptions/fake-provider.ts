// A fake customer database, mail service and card processor. Every call honours its idempotency key.

export interface Customer {
  amount: number
  isCardValid: boolean
  isSuspended?: boolean
}

export const customers = new Map<string, Customer>()
/** The charges that were accepted and not voided, by idempotency key. */
export const ledger = new Map<string, { customerId: string; amount: number }>()
/** The customerId of each reminder, by idempotency key. */
export const reminders = new Map<string, string>()
const voidedKeys = new Set<string>()
const pageSize = 100

export const provider = {
  /** Returns the next page of active customers in the order of their ids. */
  listCustomerIds: async (afterId = '') => {
    const ids = [...customers].flatMap(([id, { isSuspended }]) => (id > afterId && !isSuspended ? id : []))
    return ids.toSorted().slice(0, pageSize)
  },

  getAmountDue: async (customerId: string) => customers.get(customerId)!.amount,

  createCharge: async (customerId: string, amount: number, key: string) => {
    if (customers.get(customerId)!.isCardValid && !voidedKeys.has(key)) ledger.getOrInsert(key, { customerId, amount })
    return { isPaid: ledger.has(key) }
  },

  /** Reverses the charge that was requested with `key`. If that request has not arrived yet, it will be declined. */
  voidCharge: async (key: string) => {
    ledger.delete(key)
    voidedKeys.add(key)
  },

  sendReminder: async (customerId: string, key: string) => void reminders.set(key, customerId),

  setSuspended: async (customerId: string, isSuspended: boolean) => {
    customers.get(customerId)!.isSuspended = isSuspended
  },
}
