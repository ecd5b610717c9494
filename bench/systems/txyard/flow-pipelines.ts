// The pipelines and schedules of the wide cases in wide/flows.ts.
import { definePipeline, defineResource, defineSchedule, defineStep, type Step } from '../../../dist/shared/index.js'
import type { Order } from '../../workload.ts'

const passStep = defineStep({ type: 'bench/pass', invoke: (step) => step.succeeded() })

const limitedStep = defineStep({
  type: 'bench/limited',
  resource: defineResource({ name: 'provider', rate: 10_000, concurrency: 100 }),
  invoke: (step: Step<Order>) => step.succeeded(),
})

/** Sums the events until it has received `amount` of them. */
const sumStep = defineStep({
  type: 'bench/sum',
  async invoke(step: Step<Order, { count: number; sum: number }>) {
    let { count, sum } = step.state ?? { count: 0, sum: 0 }
    for (const { value } of await step.receiveEvents<number>('item')) [count, sum] = [count + 1, sum + value]
    return count === step.input.amount
      ? step.succeeded({ sum })
      : step.retry({ wakeEvent: 'item', state: { count, sum } })
  },
})

const iterationStep = defineStep({
  type: 'bench/iterate',
  invoke: (step: Step<{ amount: number }>) =>
    step.succeeded({ amount: step.input.amount - 1, hasMore: step.input.amount > 1 }),
})

const pass = definePipeline({ name: 'pass', steps: [passStep] })
const iteration = definePipeline({ name: 'iteration', steps: [iterationStep] })
const waitStep = { stepType: 'util/wait', switch: 'go', equals: 1 } as const

export const flowPipelines = [
  pass,
  definePipeline({ name: 'events', steps: [waitStep, sumStep], clientSwitches: ['go'], clientEvents: ['item'] }),
  definePipeline({ name: 'mutex', steps: [passStep], mutex: { by: 'account' } }),
  definePipeline({ name: 'mutex-holder', steps: [waitStep], mutex: { by: 'account', name: 'mutex' } }),
  definePipeline({ name: 'resource', steps: [limitedStep] }),
  definePipeline({ name: 'branches', steps: [{ stepType: 'util/branches', branches: { a: pass, b: pass, c: pass } }] }),
  definePipeline({
    name: 'loop',
    steps: [{ stepType: 'util/loop', pipeline: iteration, while: 'hasMore', maxIterations: 5000 }],
  }),
]

export const schedules = Array.from({ length: Number(process.env.BENCH_SCHEDULE_COUNT ?? 0) }, (_, index) =>
  defineSchedule({
    name: `daily-${index}`,
    cron: '0 9 * * *',
    timeZone: 'Europe/Berlin',
    pipeline: pass,
    owner: 'acme',
  }),
)
