// A remittance: charge a card, wait for the provider's event, pay out, and refund if that fails.
import { setTimeout as sleep } from 'node:timers/promises'
import { defineApp, definePipeline, defineStep, defineWebhook, verify } from 'txyard'
import { flowPipelines, schedules } from './flow-definitions.ts'
import { postToProvider, stepDefaults } from './provider-client.ts'

function callProvider(action: string, step, key: string, maybeRan = true): Promise<any> {
  return postToProvider(`/${action}/${step.input.order}/${key}/${maybeRan}`)
}

const callOnce = (step, action: string) =>
  step.once(action, ({ idempotencyKey, maybeRan }) => callProvider(action, step, idempotencyKey, maybeRan))

const chargeCompensation = {
  rollback: (step) => callOnce(step, 'refund'),
  abandon: (step) => callProvider('void', step, step.idempotencyKey('charge')),
}

// It has no timeout, so the checker detects a lost wake.
const charge = defineStep({
  type: 'charge',
  ...stepDefaults,
  async invoke(step: any) {
    const { id } = await callOnce(step, 'charge')
    await step.addReference(id)
    const status = await step.getSwitch('charge')
    if (status === 'paid') return step.succeeded()
    return status === 'declined' ? step.failed('The card was declined') : step.retry({ wakeSwitch: 'charge' })
  },
  ...chargeCompensation,
})

// It adds no reference and reads no switch, so its transaction is committed and finished without a read.
const debit = defineStep({
  type: 'debit',
  ...stepDefaults,
  async invoke(step: any) {
    await callOnce(step, 'charge')
    return step.succeeded()
  },
  ...chargeCompensation,
})

// It is reversible, so a cancel can be accepted until the transaction finishes.
const confirm = defineStep({
  type: 'confirm',
  ...stepDefaults,
  async invoke(step: any) {
    await sleep(step.input.order % 20)
    return step.succeeded()
  },
})

const payOut = defineStep({
  type: 'pay-out',
  ...stepDefaults,
  irreversible: true,
  async invoke(step: any) {
    const { id } = await callOnce(step, 'payout')
    return id ? step.succeeded({ order: step.input.order, payoutId: id }) : step.failed('The account is closed')
  },
})

const poisonActions = {
  hang: () => new Promise(() => {}),
  exit: () => process.exit(1),
  memory() {
    for (const arrays: unknown[] = []; arrays.length < 1000;) arrays.push(Array(4_000_000).fill(0.5))
  },
  rejection() {
    void Promise.reject(new Error('Injected unhandled rejection'))
    return sleep(500)
  },
}

const poison = defineStep({
  type: 'poison',
  ...stepDefaults,
  timeout: '1s',
  attempts: 2,
  onExhausted: 'fail',
  async invoke(step: any) {
    await poisonActions[step.input.poisonType]()
    return step.succeeded()
  },
})

const createPipeline = (name: string, steps: any, options = {}) => definePipeline({ name, steps, ...options })

export default defineApp({
  pipelines: [
    createPipeline('direct', [charge, payOut]),
    createPipeline('delayed', [charge, { stepType: 'util/delay', min: 100, max: 5000 }, payOut]),
    createPipeline('partner', [charge, { stepType: 'util/child-pipeline', pipeline: 'partner-payout' }]),
    createPipeline('poisoned', [charge, poison, payOut]),
    createPipeline('purchase', [debit, confirm]),
    createPipeline('transfer', [debit, payOut]),
    ...flowPipelines,
  ],
  schedules,
  childPipelines: [
    createPipeline('partner-payout', [payOut], { nodeGroup: 'payouts', throttle: { concurrency: 100 } }),
  ],
  webhooks: [
    defineWebhook({
      name: 'provider',
      verify: verify.hmac('chaos', { header: 'x-signature' }),
      route: ({ body }) => body,
    }),
  ],
  settings: { lease: '3s', evictAfter: '1s', deepSleepAfter: '2s', webhookRetries: Array(30).fill('1s') },
})
