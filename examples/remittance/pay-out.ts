import { definePipeline, defineStep, type Step } from 'txyard'
import { provider, type Status } from './fake-provider.ts'
import type { Payout } from './order.ts'
import { getReportedStatus } from './provider-events.ts'

function createResult(step: Step<Payout>, transferId: string, status: Exclude<Status, 'pending'>) {
  if (status === 'declined') return step.failed('The bank returned the transfer')
  return step.succeeded({ transferId, amount: step.input.amount }, 'Paid out')
}

const northTransfer = defineStep({
  type: 'north-bank/transfer',
  irreversible: true,
  // The bank honours idempotency keys, so a repeated request cannot pay twice.
  settleTime: 0,
  async invoke(step: Step<Payout>) {
    const { account, amount } = step.input
    const { id } = await step.once('transfer', ({ idempotencyKey }) =>
      provider.createNorthTransfer(account, amount, idempotencyKey),
    )
    const status = await provider.getStatus(id)
    if (status !== 'pending') return createResult(step, id, status)
    return step.retry({ after: Math.min(250 * 2 ** step.retryCounter, 3_600_000) })
  },
})

const southTransfer = defineStep({
  type: 'south-bank/transfer',
  irreversible: true,
  // The bank honours idempotency keys, so a repeated request cannot pay twice.
  settleTime: 0,
  async invoke(step: Step<Payout>) {
    const { account, amount } = step.input
    const { id } = await step.once('transfer', ({ idempotencyKey }) =>
      provider.createSouthTransfer(account, amount, idempotencyKey),
    )
    const status = await getReportedStatus(step, 'transfer', id)
    if (status !== 'pending') return createResult(step, id, status)
    return step.retry({ wakeSwitch: 'transfer', after: '1h' })
  },
})

// Only the node group `banking` needs the banks' credentials.
const north = definePipeline({
  name: 'north-bank',
  nodeGroup: 'banking',
  steps: [northTransfer],
  throttle: { concurrency: 10 },
})
const south = definePipeline({ name: 'south-bank', nodeGroup: 'banking', steps: [southTransfer] })

export const payOut = definePipeline({
  name: 'pay-out',
  steps: [{ stepType: 'util/child-pipeline', field: 'bank', map: { north, south } }],
})
