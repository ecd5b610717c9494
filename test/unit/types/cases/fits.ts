import { defineApp, definePipeline, defineStep, defineWebhook, verify } from 'txyard'
import type { App, InputOf, OutputOf, PipelineName, Step, StepOutput } from 'txyard'
import { z } from 'zod'

type Same<A, B> = 0 extends 1 & A ? (0 extends 1 & B ? true : false) : [A, B] extends [B, A] ? true : false
declare function same<A, B>(...proof: Same<A, B> extends true ? [] : [{ actual: A; expected: B }]): void

declare const psp: {
  charge(order: { amount: number }, key: string): Promise<{ id: string }>
  refund(id: string, key: string): Promise<void>
  voidByKey(key: string): Promise<void>
}

// An app with no type annotations compiles.
const untyped = defineStep({
  type: 'psp/charge',
  async invoke(step) {
    const { id } = await step.once('charge', ({ idempotencyKey }) => psp.charge(step.input, idempotencyKey))
    await step.addReference(`psp:${id}`)
    const result = await step.getSwitch('haveResult')
    if (result === undefined) return step.retry({ wakeSwitch: 'haveResult', after: '10m' })
    return result.paid ? step.succeeded({ ...step.input, chargeId: id }) : step.failed('card declined')
  },
  rollback: (step) => psp.refund(step.output.chargeId, step.idempotencyKey('refund')),
  abandon: (step) => psp.voidByKey(step.idempotencyKey('charge')),
})

export const plain: App = defineApp({
  pipelines: [definePipeline({ name: 'payment', steps: [untyped, { stepType: 'util/delay', min: 0, max: 1 }] })],
  webhooks: [
    defineWebhook({
      name: 'psp',
      verify: verify.standardWebhooks(process.env.PSP_SECRET),
      route: ({ body }) => ({ reference: `psp:${body.id}`, switch: 'haveResult', value: body, eventId: body.eventId }),
    }),
  ],
})

const order = z.object({ amount: z.number(), currency: z.string().default('EUR') })

const screen = defineStep({
  type: 'screen',
  invoke: (step: Step<{ amount: number }>) => (step.input.amount > 0 ? step.succeeded() : step.failed('no')),
  rollback: (step) => same<typeof step.output, { amount: number }>(),
})
const charge = defineStep({
  type: 'charge',
  async invoke(step: Step<{ amount: number; currency: string }>) {
    if (step.retryCounter === 0) return step.retry({ after: '1s' })
    return step.succeeded({ chargeId: 'ch', at: new Date(), cents: 1n })
  },
  rollback: (step) => same<typeof step.output, Charged>(),
})
type Charged = { chargeId: string; at: string; cents: number | bigint }
same<StepOutput<typeof charge>, Charged>()

const either = defineStep({
  type: 'either',
  invoke: (step: Step<Charged>) => (step.retryCounter ? step.succeeded('text') : step.succeeded(1)),
})
const pass = defineStep({ type: 'pass', invoke: (step) => step.succeeded() })
const child = definePipeline({ name: 'child', steps: [screen, charge] })
const idle = definePipeline({ name: 'idle', steps: [pass] })

const app = defineApp({
  pipelines: [
    definePipeline({
      name: 'pay',
      input: order,
      steps: [screen, pass, { stepType: 'util/wait', switch: 'go' }, charge],
    }),
    definePipeline({ name: 'no-schema', steps: [screen, charge, either] }),
    definePipeline({
      name: 'inline',
      input: order,
      steps: [
        { stepType: 'util/child-pipeline', pipeline: idle },
        defineStep({ type: 'literal', invoke: (step) => step.succeeded() }),
        { stepType: 'util/child-pipeline', field: 'currency', map: { EUR: child }, defaultPipeline: child },
      ],
    }),
    definePipeline({
      name: 'bulk',
      input: z.object({ batch: z.string(), orders: z.array(order) }),
      steps: [{ stepType: 'util/parallel', pipeline: child, over: 'orders', onFailure: 'continue', collect: true }],
    }),
    definePipeline({
      name: 'by-name',
      input: order,
      steps: [{ stepType: 'util/child-pipeline', pipeline: 'child' }, either],
    }),
    definePipeline({ name: 'by-data', steps: [{ stepType: 'pass', colour: 'red' }, either] }),
    definePipeline({ name: 'computed', steps: Array.from({ length: 3 }, () => pass) }),
    definePipeline({ name: 'spread', input: order, steps: [screen, ...Array.from({ length: 3 }, () => pass), charge] }),
  ],
})
const checked = definePipeline({ name: 'checked', input: order, steps: [pass] })
export const throughSchema = definePipeline({
  name: 'through-schema',
  input: z.object({ amount: z.number() }),
  steps: [{ stepType: 'util/child-pipeline', pipeline: checked }, charge],
})

type Mine = typeof app
export const widened: App = app

same<PipelineName<Mine>, 'pay' | 'no-schema' | 'inline' | 'bulk' | 'by-name' | 'by-data' | 'computed' | 'spread'>()
same<InputOf<Mine, 'pay'>, { amount: number; currency?: string | undefined }>()
same<OutputOf<Mine, 'pay'>, Charged>()
same<InputOf<Mine, 'no-schema'>, { amount: number; currency: string }>()
same<OutputOf<Mine, 'no-schema'>, string | number>()
same<OutputOf<Mine, 'inline'>, Charged>()
same<OutputOf<Mine, 'by-name'>, string | number>()
same<keyof OutputOf<Mine, 'bulk'>, 'batch' | 'results'>()
same<OutputOf<Mine, 'bulk'>['results'][number]['data'], Charged | null>()
same<PipelineName<App>, string>()
same<InputOf<App, 'any'>, unknown>()
same<OutputOf<App, 'any'>, unknown>()
