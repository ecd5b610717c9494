// Pipelines that reach every status an operator handles. The CLI and console tests share this app.
import { defineApp, definePipeline, defineStep, defineWebhook } from 'txyard'

const reserve = defineStep({
  type: 'ledger/reserve',
  async invoke(step) {
    if (step.externalId !== null) await step.addReference(`psp:${step.owner}:${step.externalId}`)
    return step.succeeded()
  },
  rollback: async (step) => ((await step.getSwitch('blocked')) ? step.retry({ wakeSwitch: 'blocked' }) : 'released'),
})

const confirm = defineStep({
  type: 'psp/confirm',
  async invoke(step) {
    const decision = await step.getSwitch('decision')
    if (decision === undefined) return step.retry({ wakeSwitch: 'decision' })
    return decision === false ? step.failed('Card declined') : step.succeeded({ decision }, 'Paid')
  },
})

/** Throws its input's `error` until the `fixed` switch is set. */
const transfer = defineStep({
  type: 'bank/transfer',
  attempts: 1,
  async invoke(step) {
    if (await step.getSwitch('fixed')) return step.succeeded()
    throw new Error(step.input.error ?? 'The bank is down')
  },
})

/** Ends with its input's `note`. */
const echo = defineStep({ type: 'echo', invoke: (step) => step.succeeded(step.input, step.input.note) })

/** Its rollback always throws. */
const charge = defineStep({
  type: 'psp/charge',
  attempts: 1,
  invoke: (step) => step.succeeded(),
  rollback() {
    throw new Error('Refunds are unavailable')
  },
})
const decline = defineStep({ type: 'decline', invoke: (step) => step.failed('Out of stock') })

const receive = defineStep({
  type: 'receive',
  async invoke(step) {
    const [event] = await step.receiveEvents('shipment')
    return event ? step.succeeded(event) : step.retry({ wakeEvent: 'shipment' })
  },
})

const pass = defineStep({ type: 'pass', invoke: (step) => step.succeeded() })
const thousand = definePipeline({ name: 'thousand', steps: Array.from({ length: 999 }, () => pass) })
const item = definePipeline({ name: 'item', steps: [echo] })

export default defineApp({
  pipelines: [
    definePipeline({ name: 'payment', steps: [reserve, confirm] }),
    definePipeline({ name: 'payout', steps: [transfer] }),
    definePipeline({ name: 'order', steps: [charge, decline] }),
    definePipeline({ name: 'shipping', steps: [receive] }),
    definePipeline({ name: 'row', steps: [pass] }),
    definePipeline({ name: 'echo', steps: [echo] }),
    definePipeline({
      name: 'batch',
      steps: [{ stepType: 'util/parallel', pipeline: 'item', over: 'items', onFailure: 'continue' }],
    }),
    definePipeline({
      name: 'long',
      steps: Array.from({ length: 2 }, () => ({ stepType: 'util/child-pipeline', pipeline: 'thousand' })),
    }),
  ],
  childPipelines: [thousand, item],
  webhooks: ['psp', 'bank'].map((name) => defineWebhook({ name, verify: () => true, route: ({ body }) => body })),
  settings: { webhookRetries: [] },
})
