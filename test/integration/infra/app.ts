import { defineApp, definePipeline, defineStep, defineWebhook, verify } from 'txyard'
import { z } from 'zod'

// Read at module load, before any step runs.
const bankKey = process.env.BANK_KEY

const report = defineStep({
  type: 'test/report',
  invoke: (step) => step.succeeded({ greeting: process.env.GREETING ?? null, bankKeyLength: bankKey?.length ?? 0 }),
})

export default defineApp({
  pipelines: [
    definePipeline({ name: 'payment', input: z.unknown(), steps: [report] }),
    definePipeline({ name: 'payout', steps: [report], nodeGroup: 'payouts' }),
  ],
  webhooks: [defineWebhook({ name: 'psp', verify: verify.github(process.env.PSP_SECRET), route: () => undefined })],
})
