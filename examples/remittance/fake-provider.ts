// A fake KYC service, SMS gateway, card processor and two banks. Every call honours its idempotency key.
// Under `txyard dev` each runner is a separate process, so ids and statuses are derived from the key, not stored.
import { createHmac } from 'node:crypto'
import { Ledger } from './ledger.ts'

export interface ProviderEvent {
  eventId: string
  /** The id of the review, charge, refund or transfer. */
  id: string
  kind: 'review' | 'charge' | 'refund' | 'transfer'
  status: Status
  sequence: number
}

export type Status = 'pending' | 'succeeded' | 'declined'

export const declinedCard = 'tok_declined'
export const closedAccount = 'closed'
export const smsCode = '004711'
/** An amount of at least this needs a manual review of the sender. */
export const reviewThreshold = 100_000

/** The money that the calls of this process have moved. */
export const ledger = new Ledger()

/** The secret has a default only under `txyard dev`, which sets TXYARD_URL to a loopback address. */
export function getSigningSecret() {
  return process.env.PROVIDER_SECRET ?? (process.env.TXYARD_URL?.startsWith('http://127.0.0.1:') ? 'local' : undefined)
}

export function createSignedRequest(event: ProviderEvent) {
  const body = JSON.stringify(event)
  const time = String(Date.now())
  const signature = createHmac('sha256', getSigningSecret() ?? '')
    .update(`${time}.${body}`)
    .digest('hex')
  return { body, headers: { 'content-type': 'application/json', 'x-time': time, 'x-signature': signature } }
}

export const provider = {
  screenSender: async (_name: string, amount: number, key: string): Promise<{ id: string; status: Status }> => {
    return { id: `review_${key}`, status: amount < reviewThreshold ? 'succeeded' : 'pending' }
  },

  sendCode: async (_phone: string, _key: string) => {},

  checkCode: async (_phone: string, code: unknown) => code === smsCode,

  createCharge: async (card: string, amount: number, key: string) => {
    const isAccepted = card !== declinedCard && !ledger.isVoided(key)
    return sendStatusEvents('charge', recordPayment('charge', key, amount, isAccepted))
  },

  createRefund: async (_chargeId: string, amount: number, key: string) => {
    return sendStatusEvents('refund', recordPayment('refund', key, amount, true))
  },

  /** Reverses the charge that was requested with `key`. If that request has not arrived yet, it will be declined. */
  voidCharge: async (key: string) => ledger.voidEntry(key),

  /** North Bank sends no webhooks. */
  createNorthTransfer: async (account: string, amount: number, key: string) => {
    return { id: recordPayment('transfer', key, amount, account !== closedAccount) }
  },

  createSouthTransfer: async (account: string, amount: number, key: string) => {
    return sendStatusEvents('transfer', recordPayment('transfer', key, amount, account !== closedAccount))
  },

  getStatus: async (id: string): Promise<Status> => (Math.random() < 0.5 ? 'pending' : getFinalStatus(id)),

  sendWebhook: async (event: ProviderEvent) => {
    if (!process.env.TXYARD_URL) return
    const response = await fetch(`${process.env.TXYARD_URL}/webhooks/provider`, {
      method: 'POST',
      ...createSignedRequest(event),
    })
    if (!response.ok)
      throw new Error(`Webhook ${event.eventId} got status ${response.status}: ${await response.text()}`)
  },
}

/** Adds an accepted payment to the ledger, and returns the payment's id. */
function recordPayment(kind: 'charge' | 'refund' | 'transfer', key: string, amount: number, isAccepted: boolean) {
  if (!isAccepted) return `${kind}_${key}_declined`
  ledger.addEntry(key, { kind, amount })
  return `${kind}_${key}`
}

function getFinalStatus(id: string): Status {
  return id.endsWith('_declined') ? 'declined' : 'succeeded'
}

/** Sends the webhooks duplicated, out of order, and before the caller has received `id`. */
async function sendStatusEvents(kind: ProviderEvent['kind'], id: string) {
  const pendingEvent: ProviderEvent = { eventId: `${id}/1`, id, kind, status: 'pending', sequence: 1 }
  const finalEvent: ProviderEvent = { eventId: `${id}/2`, id, kind, status: getFinalStatus(id), sequence: 2 }
  for (const event of [finalEvent, finalEvent, pendingEvent]) await provider.sendWebhook(event)
  return { id }
}
