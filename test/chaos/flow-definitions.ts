// The chaos app's flows: a mutex around branches that share a resource and a loop over an event queue, and schedules.
import { definePipeline, defineResource, defineSchedule, defineStep } from 'txyard'
import { eventCount, ratePerSecond, scheduleCount } from './flow-sizes.ts'
import { postToProvider, stepDefaults } from './provider-client.ts'

const report = (action: string, ...values: unknown[]) => postToProvider(`/flows/${action}/${values.join('/')}`)

const createBoundaryStep = (type: 'enter' | 'leave') =>
  defineStep({
    type,
    ...stepDefaults,
    async invoke(step: any) {
      await step.once(type, () => report(type, step.input.index, step.input.received?.join(',')))
      return step.succeeded()
    },
  })

const check = defineStep({
  type: 'check',
  ...stepDefaults,
  resource: defineResource({ name: 'provider', rate: ratePerSecond, per: '1s' }),
  async invoke(step: any) {
    await report('run', Date.now())
    return step.succeeded({})
  },
})

/** One iteration ends after at least four events, and keeps those of its earlier runs in its state. */
const collect = defineStep({
  type: 'collect',
  ...stepDefaults,
  async invoke(step: any) {
    const events = await step.receiveEvents('item', { limit: 3 })
    const state = [...(step.state ?? []), ...events.map(({ value }) => value)]
    const received = [...(step.input.received ?? []), ...state]
    const hasMore = received.length < eventCount
    if (hasMore && state.length < 4) return step.retry({ wakeEvent: 'item', state })
    return step.succeeded({ index: step.input.index, received, hasMore })
  },
})

const createPipeline = (name: string, steps: any, options = {}) => definePipeline({ name, steps, ...options })
const checks = createPipeline('checks', [check])

const statement = createPipeline(
  'statement',
  [
    createBoundaryStep('enter'),
    { stepType: 'util/branches', branches: { fraud: checks, balance: checks } },
    { stepType: 'util/loop', pipeline: createPipeline('page', [collect]), while: 'hasMore' },
    createBoundaryStep('leave'),
  ],
  { mutex: { by: 'account' } },
)

const scheduled = createPipeline('scheduled', [
  defineStep({
    type: 'scheduled',
    ...stepDefaults,
    invoke: (step: any) => report('scheduled', step.externalId, step.txId).then(() => step.succeeded()),
  }),
])

export const flowPipelines = [statement, scheduled]

export const schedules = Array.from({ length: scheduleCount }, (_, index) =>
  defineSchedule({
    name: `minutely-${index}`,
    cron: '* * * * *',
    timeZone: 'UTC',
    pipeline: scheduled,
    owner: 'owner-0',
    overlap: index % 2 ? 'queue' : 'allow',
    async data({ scheduledTime }) {
      // The check needs an idle engine.
      if (!(await report('isScheduled', scheduledTime))) throw new Error('The chaos run has stopped its schedules')
      return {}
    },
  }),
)
