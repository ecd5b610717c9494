import { definePipeline, defineStep, type Step } from 'txyard'
import { z } from 'zod'
import { provider } from './fake-provider.ts'

const debitSeller = defineStep({
  type: 'chargeback/debit-seller',
  irreversible: true,
  // The provider honours idempotency keys, so a repeated request cannot debit twice.
  settleTime: 0,
  async invoke(step: Step<{ orderId: string }>) {
    const { amount } = await step.once('reverse', ({ idempotencyKey }) =>
      provider.reverseTransfer(step.input.orderId, idempotencyKey),
    )
    return step.succeeded({ recoveredAmount: amount })
  },
})

export const chargeback = definePipeline({
  name: 'chargeback',
  input: z.object({ orderId: z.string() }),
  // It shares the order's mutex, so an early chargeback waits until the seller has been paid or the order has failed.
  mutex: { name: 'order', by: 'orderId' },
  steps: [debitSeller],
})
