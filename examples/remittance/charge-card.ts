import { defineStep, type Step } from 'txyard'
import { provider } from './fake-provider.ts'
import type { Order } from './order.ts'
import { getReportedStatus } from './provider-events.ts'

export const chargeCard = defineStep({
  type: 'card/charge',
  // The provider honours idempotency keys, and declines a charge that arrives after its key was voided.
  // Without both guarantees, keep the default.
  settleTime: 0,

  async invoke(step: Step<Order>) {
    const { card, amount } = step.input
    await step.progressReport({ stage: 'charge' })
    const { id } = await step.once('charge', ({ idempotencyKey }) =>
      provider.createCharge(card, amount, idempotencyKey),
    )
    const status = await getReportedStatus(step, 'charge', id)
    if (status === 'pending') return step.retry({ wakeSwitch: 'charge', after: '10m' })
    if (status === 'declined') return step.failed('The card was declined')
    return step.succeeded({ ...step.input, chargeId: id })
  },

  // The transaction is not final until the refund has succeeded.
  async rollback(step) {
    await step.progressReport({ stage: 'refund' })
    const { id } = await step.once('refund', ({ idempotencyKey }) =>
      provider.createRefund(step.output.chargeId, step.input.amount, idempotencyKey),
    )
    const status = await getReportedStatus(step, 'refund', id)
    if (status === 'pending') return step.retry({ wakeSwitch: 'refund', after: '1h' })
    if (status === 'declined') return step.stuck('The refund was declined, so it must be made manually')
    return step.succeeded()
  },

  // Runs if `invoke` is interrupted, for example by a cancel while it sleeps. It uses the idempotency key, because the
  // charge's id is not stored if the response was lost.
  abandon: (step) => provider.voidCharge(step.idempotencyKey('charge')),
})
