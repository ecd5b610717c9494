import { defineEvent, definePipeline, defineStep, type Step } from 'txyard'
import { z } from 'zod'
import { provider } from './fake-provider.ts'

const dayMs = 86_400_000
/** The delay after the first, second and third decline. The fourth suspends the subscription. */
const dunningDelaysMs = [3 * dayMs, 5 * dayMs, 7 * dayMs]

export const cardUpdated = defineEvent('card-updated', z.object({}))

interface Invoice {
  customerId: string
  amount: number
  declineCount: number
}

const openInvoice = defineStep({
  type: 'invoice/open',
  async invoke(step: Step<{ customerId: string }>) {
    const { customerId } = step.input
    return step.succeeded({ customerId, amount: await provider.getAmountDue(customerId), declineCount: 0 })
  },
})

/** After a decline, reminds the customer, and sleeps until the next attempt is due or the card is updated. */
const waitForAttempt = defineStep({
  type: 'invoice/wait-for-attempt',
  async invoke(step: Step<Invoice>) {
    const { customerId, declineCount } = step.input
    if (declineCount === 0) return step.succeeded()
    await step.once('reminder', ({ idempotencyKey }) => provider.sendReminder(customerId, idempotencyKey))
    const dueAt = (step.sleepingSince ?? step.now) + dunningDelaysMs[declineCount - 1]!
    const updates = await step.receiveEvents(cardUpdated)
    if (updates.length > 0 || step.now >= dueAt) return step.succeeded()
    return step.retry({ wakeEvent: cardUpdated, at: dueAt })
  },
})

// Each iteration of the loop has its own idempotency key, so each attempt is a new charge.
const chargeCard = defineStep({
  type: 'invoice/charge',
  // The provider honours idempotency keys, and declines a charge whose key was voided. Otherwise, keep the default.
  settleTime: 0,
  async invoke(step: Step<Invoice>) {
    const { customerId, amount } = step.input
    const { isPaid } = await step.once('charge', ({ idempotencyKey }) =>
      provider.createCharge(customerId, amount, idempotencyKey),
    )
    const declineCount = step.input.declineCount + (isPaid ? 0 : 1)
    const shouldRetry = !isPaid && declineCount <= dunningDelaysMs.length
    return step.succeeded({ customerId, amount, declineCount, isPaid, shouldRetry }, isPaid ? 'Paid' : 'Declined')
  },
  rollback: (step) => provider.voidCharge(step.idempotencyKey('charge')),
  abandon: (step) => provider.voidCharge(step.idempotencyKey('charge')),
})

const closeInvoice = defineStep({
  type: 'invoice/close',
  // A cancel is refused from here on, so it cannot void a charge and leave the subscription's status changed.
  irreversible: true,
  async invoke(step: Step<Invoice & { isPaid: boolean }>) {
    const { customerId, isPaid, declineCount } = step.input
    if (!isPaid) await provider.setSuspended(customerId, true)
    return step.succeeded({ isPaid, declineCount })
  },
})

const attempt = definePipeline({ name: 'invoice-attempt', steps: [waitForAttempt, chargeCard] })

export const invoice = definePipeline({
  name: 'invoice',
  input: z.object({ customerId: z.string() }),
  clientEvents: [cardUpdated],
  steps: [openInvoice, { stepType: 'util/loop', pipeline: attempt, while: 'shouldRetry' }, closeInvoice],
})
