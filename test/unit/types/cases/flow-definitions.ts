// Definitions that flow-fits.ts and flow-misfits.ts share.
import { defineEvent, definePipeline, defineStep, defineSwitch, type Step } from 'txyard'
import { z } from 'zod'

export const order = z.object({ amount: z.number(), sku: z.string() })
export const approval = defineSwitch('approval', z.enum(['granted', 'denied']))
export const shipment = defineEvent('shipment', z.object({ parcel: z.string(), weight: z.number().default(0) }))

export const fraud = definePipeline({
  name: 'fraud',
  steps: [defineStep({ type: 'score', invoke: (step: Step<{ amount: number }>) => step.succeeded({ score: 1 }) })],
})
export const stock = definePipeline({
  name: 'stock',
  steps: [defineStep({ type: 'reserve', invoke: (step: Step<{ sku: string }>) => step.succeeded('reservation') })],
})
export const payout = definePipeline({
  name: 'payout',
  input: z.object({ iban: z.string() }),
  steps: [defineStep({ type: 'transfer', invoke: (step) => step.succeeded() })],
})

/** Its output fits its input. */
export const installment = definePipeline({
  name: 'installment',
  steps: [
    defineStep({
      type: 'collect',
      invoke: (step: Step<{ amount: number }>) =>
        step.succeeded({ amount: step.input.amount - 1, isOpen: step.input.amount > 1 }),
    }),
  ],
})
