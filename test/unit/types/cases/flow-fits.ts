import { connect, defineApp, definePipeline, defineSchedule, defineStep, defineSwitch, defineWebhook } from 'txyard'
import type { InputOf, OutputOf, Step, WebhookRequest } from 'txyard'
import { createClient } from 'txyard/client'
import { z } from 'zod'
import { approval, fraud, installment, order, payout, shipment, stock } from './flow-definitions.ts'

type Same<A, B> = 0 extends 1 & A ? (0 extends 1 & B ? true : false) : [A, B] extends [B, A] ? true : false
declare function expectSame<A, B>(...proof: Same<A, B> extends true ? [] : [{ actual: A; expected: B }]): void

const untypedStep = defineStep({ type: 'untyped', invoke: (step) => step.succeeded({ ...step.input, again: false }) })
const untyped = definePipeline({ name: 'untyped', steps: [untypedStep] })
const ship = defineStep({
  type: 'ship',
  invoke: (step: Step<{ address: string; fraud: { score: number } }>) => step.succeeded(),
})
const page = definePipeline({
  name: 'page',
  steps: [
    defineStep({
      type: 'read-page',
      invoke: (step: Step<{ amount: number }>) =>
        step.input.amount > 0 ? step.succeeded({ amount: 0, more: true }) : step.succeeded({ total: 1 }),
    }),
  ],
})
const tags = defineSwitch('tags', z.array(z.string()))

const app = defineApp({
  pipelines: [
    payout,
    definePipeline({
      name: 'branches',
      input: order,
      steps: [{ stepType: 'util/branches', branches: { fraud, stock } }],
    }),
    definePipeline({ name: 'no-schema', steps: [{ stepType: 'util/branches', branches: { fraud, stock } }, ship] }),
    definePipeline({
      name: 'loop',
      input: order,
      steps: [{ stepType: 'util/loop', pipeline: installment, while: 'isOpen' }],
    }),
    // Only an output that can repeat the loop must fit its input.
    definePipeline({ name: 'union', steps: [{ stepType: 'util/loop', pipeline: page, while: 'more' }] }),
    definePipeline({
      name: 'unchecked',
      steps: [
        { stepType: 'util/branches', branches: { named: 'fraud', untyped } },
        { stepType: 'util/loop', pipeline: untyped, while: 'again' },
        { stepType: 'util/loop', pipeline: 'installment', while: 'isOpen' },
        { stepType: 'util/branches', branches: { fraud, payout } },
        ship,
      ],
    }),
    definePipeline({
      name: 'waits',
      steps: [
        { stepType: 'util/wait', switch: approval, equals: 'granted' },
        { stepType: 'util/wait', switch: tags, equals: ['urgent'] },
        { stepType: 'util/wait', switch: defineSwitch('ready', z.boolean()) },
      ],
    }),
  ],
  schedules: [
    defineSchedule({
      name: 'a',
      cron: '@daily',
      timeZone: 'UTC',
      owner: 'acme',
      pipeline: payout,
      data: { iban: 'X' },
    }),
    defineSchedule({ name: 'b', cron: '@daily', timeZone: 'UTC', owner: 'acme', pipeline: untyped }),
    defineSchedule({
      name: 'c',
      cron: '@daily',
      timeZone: 'UTC',
      owner: 'acme',
      pipeline: fraud,
      data: async ({ scheduledTime }) => ({ amount: scheduledTime }),
    }),
  ],
})
type TestedApp = typeof app

expectSame<OutputOf<TestedApp, 'branches'>, { amount: number; sku: string; fraud: { score: number }; stock: string }>()
expectSame<InputOf<TestedApp, 'no-schema'>, { amount: number; sku: string; address: string }>()
expectSame<OutputOf<TestedApp, 'loop'>, { amount: number; isOpen: boolean }>()
expectSame<InputOf<TestedApp, 'union'>, { amount: number }>()

defineStep({
  type: 'track',
  async invoke(step: Step<{ amount: number }, { count: number }>) {
    expectSame<typeof step.state, { count: number } | undefined>()
    const decision = await step.getSwitch(approval)
    expectSame<typeof decision, 'granted' | 'denied' | undefined>()
    const events = await step.receiveEvents(shipment)
    expectSame<(typeof events)[number]['value'], { parcel: string; weight: number }>()
    await step.setSwitch(approval, null)
    await step.startTransaction('typed', { transactionType: payout, data: { iban: 'X' } })
    await step.startTransaction('untyped', { transactionType: untyped })
    await step.startTransaction('named', { transactionType: 'payout', data: 1 })
    return step.retry({ wakeEvent: [shipment, 'other'], wakeSwitch: approval, state: { count: events.length } })
  },
  abandon: (step) => expectSame<typeof step.state, { count: number } | undefined>(),
})

await connect({ app }).sendEvent('tx', shipment, { parcel: 'P1' })
await createClient({ url: 'http://127.0.0.1', apiKey: 'key' }).setSwitch('tx', approval, 'granted')

defineWebhook({
  name: 'several',
  verify: () => true,
  async route({ body }: WebhookRequest<{ type: string; id: string }>) {
    if (body.type === 'ignored') return
    if (body.type === 'approved') return { reference: body.id, switch: approval, value: 'granted' }
    if (body.type === 'start')
      return { start: { owner: 'acme', transactionType: 'payout', metadata: { externalId: 1 } } }
    return [
      { reference: body.id, event: shipment, value: { parcel: body.id } },
      { reference: body.id, switch: approval, value: null },
      { reference: body.id, switch: tags, value: ['urgent'] },
      { reference: body.id, event: 'named', value: 1 },
    ]
  },
})
defineWebhook({
  name: 'untyped',
  verify: () => true,
  route: ({ body }) => ({ txId: body.id, event: shipment, value: body }),
})
defineWebhook({ name: 'literal', verify: () => true, route: () => ({ txId: 'tx', switch: approval, value: 'denied' }) })
defineWebhook({ name: 'ignored', verify: () => true, route() {} })
