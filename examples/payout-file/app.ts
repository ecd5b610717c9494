import { defineApp, definePipeline, defineResource, defineStep, type Step } from 'txyard'
import { z } from 'zod'
import { bank } from './fake-provider.ts'

export const payoutSchema = z.object({ payoutId: z.string().min(1), iban: z.string(), amount: z.int().positive() })
export type Payout = z.infer<typeof payoutSchema>

const transfer = defineStep({
  type: 'bank/transfer',
  resource: defineResource({ name: 'bank', concurrency: 100 }),
  irreversible: true,
  // The bank honours idempotency keys, so a repeated request cannot pay twice.
  settleTime: 0,
  async invoke(step: Step<Payout>) {
    const { iban, amount } = step.input
    const { id, isAccepted } = await step.once('transfer', ({ idempotencyKey }) =>
      bank.createTransfer(iban, amount, idempotencyKey),
    )
    return isAccepted ? step.succeeded({ transferId: id }) : step.failed('The bank rejected the transfer')
  },
})

export default defineApp({ pipelines: [definePipeline({ name: 'payout', input: payoutSchema, steps: [transfer] })] })
