import { defineApp, definePipeline, defineStep, type Step, type StepDefinition } from '../../../dist/shared/index.js'
import { applyStep, createWokenOrder, monthMs, type Order, type TimerOrder } from '../../workload.ts'
import { flowPipelines, schedules } from './flow-pipelines.ts'

/** The order id, by txId, of each `wait` transaction whose sleep is not yet stored. */
export const pendingSleeps = new Map<string, string>()

const threeSteps = [1, 2, 3].map((stepNumber) =>
  defineStep({
    type: `bench/step-${stepNumber}`,
    invoke: (step: Step<Order>) => step.succeeded(applyStep(stepNumber, step.input)),
  }),
)

function defineWaitStep(type: string, sleeps?: Map<string, string>): StepDefinition<Order, Order> {
  return defineStep({
    type,
    async invoke(step: Step<Order>) {
      const value = await step.getSwitch<number>('go')
      if (value !== undefined) return step.succeeded(createWokenOrder(step.input, value))
      sleeps?.set(step.txId, step.input.id)
      return step.retry({ wakeSwitch: 'go', after: monthMs })
    },
  })
}

const timerStep = defineStep({
  type: 'bench/timer',
  invoke: (step: Step<TimerOrder>) =>
    step.retryCounter === 0
      ? step.retry({ at: step.input.at })
      : step.succeeded({ lateMs: Date.now() - step.input.at }),
})

const incrementStep = defineStep({
  type: 'bench/count',
  invoke: (step: Step<{ amount: number }>) => step.succeeded({ ...step.input, amount: step.input.amount + 1 }),
})

const fanOutStep = { stepType: 'util/parallel', pipeline: 'item', over: 'items', onFailure: 'continue' } as const

export default defineApp({
  pipelines: [
    definePipeline({ name: 'steps', steps: threeSteps }),
    definePipeline({ name: 'wait', steps: [defineWaitStep('bench/wait', pendingSleeps)], clientSwitches: ['go'] }),
    definePipeline({ name: 'sleeper', steps: [defineWaitStep('bench/sleep')], clientSwitches: ['go'] }),
    definePipeline({ name: 'timer', steps: [timerStep] }),
    definePipeline({ name: 'fan-out', steps: [fanOutStep] }),
    ...[10, 100, 1000].map((length) =>
      definePipeline({ name: `count-${length}`, steps: Array.from({ length }, () => incrementStep) }),
    ),
    ...flowPipelines,
  ],
  schedules,
  childPipelines: [definePipeline({ name: 'item', steps: [incrementStep] })],
  settings: JSON.parse(process.env.BENCH_SETTINGS ?? '{}'),
})
