import { definePipeline, defineStep, type Step } from 'txyard'
import { z } from 'zod'
import { chargeCard } from './charge-card.ts'
import { orderSchema, payoutSchema } from './order.ts'
import { payOut } from './pay-out.ts'
import { checkSender, confirmByCode } from './sender-checks.ts'

const reportPayout = defineStep({
  type: 'remittance/report-payout',
  async invoke(step) {
    await step.progressReport({ stage: 'payout' })
    return step.succeeded()
  },
})

export const remittance = definePipeline({
  name: 'remittance',
  input: orderSchema,
  clientSwitches: ['otp'],
  cancellable: true,
  steps: [checkSender, confirmByCode, chargeCard, reportPayout, { stepType: 'util/child-pipeline', pipeline: payOut }],
})

const summariseResults = defineStep({
  type: 'bulk-payout/summarise',
  invoke(step: Step<{ results: { txId: string; status: string }[] }>) {
    const failed = step.input.results.flatMap(({ txId, status }, index) =>
      status === 'success' ? [] : { index, txId },
    )
    return step.succeeded({ paid: step.input.results.length - failed.length, failed })
  },
})

export const bulkPayout = definePipeline({
  name: 'bulk-payout',
  input: z.object({ payouts: z.array(payoutSchema).max(10_000) }),
  steps: [{ stepType: 'util/parallel', pipeline: payOut, over: 'payouts', onFailure: 'continue' }, summariseResults],
})
