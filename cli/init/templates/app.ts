import { defineApp, definePipeline, defineStep } from 'txyard'

const example = definePipeline({
  name: 'example',
  steps: [
    { stepType: 'util/delay', min: 0, max: 1 },
    { stepType: 'util/delay', min: 1, max: 2 },
  ],
})

// When a sleeping step wakes, `invoke` runs again from its first line. This step has no side effects.
// Before you add one, such as a charge, read about `once`, `rollback` and `abandon` in
// node_modules/txyard/docs/pipelines.md.
const awaitApproval = defineStep({
  type: 'order/await-approval',
  async invoke(step) {
    const approved = await step.getSwitch('approved')
    if (approved === undefined) return step.retry({ wakeSwitch: 'approved' })
    return approved === true ? step.succeeded() : step.failed('The order was declined')
  },
})

const order = definePipeline({ name: 'order', steps: [awaitApproval], cancellable: true })

export default defineApp({ pipelines: [example, order] })
