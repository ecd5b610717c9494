import { z } from 'zod'

/** Amounts are in cents. */
export const payoutSchema = z.object({
  amount: z.int().positive(),
  bank: z.enum(['north', 'south']),
  account: z.string().min(1),
})

export const orderSchema = payoutSchema.extend({
  sender: z.object({ name: z.string().min(1), phone: z.e164() }),
  card: z.string().min(1),
})

export type Payout = z.infer<typeof payoutSchema>
export type Order = z.infer<typeof orderSchema>
