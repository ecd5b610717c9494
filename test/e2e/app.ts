import { defineApp, definePipeline, defineStep, defineWebhook, type Step, verify } from 'txyard'
import * as z from 'zod/mini'
import { providerSecret } from './provider.ts'

const echo = defineStep({ type: 'test/echo', invoke: (step) => step.succeeded() })

const awaitCode = defineStep({
  type: 'test/await-code',
  async invoke(step) {
    const code = await step.getSwitch<string>('code')
    if (code !== undefined) return step.succeeded({ input: step.input, code, wokeBy: step.wokeBy })
    await step.progressReport({ waitingFor: 'code' })
    return step.retry({ wakeSwitch: 'code' })
  },
})

const delay = defineStep({
  type: 'test/delay',
  invoke(step: Step<{ ms: number }>) {
    if (step.sleepingSince === null) return step.retry({ after: step.input.ms })
    return step.succeeded({ wokeBy: step.wokeBy, sleptMs: step.now - step.sleepingSince })
  },
})

const charge = defineStep({
  type: 'test/charge',
  async invoke(step: Step<{ chargeId: string }>) {
    await step.addReference(`psp:${step.input.chargeId}`)
    const outcome = await step.getSwitch<string>('outcome')
    return outcome === undefined ? step.retry({ wakeSwitch: 'outcome' }) : step.succeeded({ outcome })
  },
})

const reserve = defineStep({
  type: 'test/reserve',
  invoke: (step) => step.succeeded({ hold: 'hold-1' }),
  rollback: (step) => step.setSwitch('released', step.output.hold),
  // `invoke` has no side effect to undo.
  abandon() {},
})

const failing = defineStep({
  type: 'test/failing',
  attempts: 1,
  async invoke(step) {
    if (await step.getSwitch('fixed')) return step.succeeded()
    throw new Error('the ledger is unavailable')
  },
})

export default defineApp({
  settings: { evictAfter: '200ms', deepSleepAfter: '300ms', webhookRetries: ['100ms'] },
  pipelines: [
    definePipeline({ name: 'echo', steps: [echo] }),
    definePipeline({ name: 'confirm', steps: [awaitCode], clientSwitches: ['code'], clientEvents: ['note'] }),
    definePipeline({ name: 'delay', input: z.object({ ms: z.number() }), steps: [delay] }),
    definePipeline({ name: 'charge', steps: [charge] }),
    definePipeline({ name: 'order', steps: [reserve, awaitCode], cancellable: true }),
    definePipeline({ name: 'failing', steps: [failing] }),
    definePipeline({ name: 'transfer', steps: [echo, { stepType: 'util/child-pipeline', pipeline: 'payout' }, echo] }),
  ],
  childPipelines: [definePipeline({ name: 'payout', nodeGroup: 'payouts', steps: [echo] })],
  webhooks: [
    defineWebhook({
      name: 'psp',
      verify: verify.standardWebhooks(providerSecret),
      route: ({ body }) =>
        body.events.map((event: { id: string; chargeId: string; outcome: string }) => ({
          reference: `psp:${event.chargeId}`,
          switch: 'outcome',
          value: event.outcome,
          eventId: event.id,
        })),
      reply: '[accepted]',
    }),
  ],
})
