import { defineApp, definePipeline, defineStep } from 'txyard'
import { bulkPayout, remittance } from './remittance/pipelines.ts'
import { providerWebhook } from './remittance/provider-events.ts'

const example = definePipeline({
  name: 'example',
  steps: [
    { stepType: 'util/delay', min: 0, max: 1, description: 'Sleep an insignificant amount of time' },
    { stepType: 'util/delay', min: 1, max: 2, description: 'Delay a random period of time' },
  ],
})

const awaitResult = defineStep({
  type: 'payment/await-result',
  async invoke(step) {
    const result = await step.getSwitch('haveResult')
    if (result === undefined) return step.retry({ wakeSwitch: 'haveResult' })
    if (result === false || result.paid === false) return step.failed('The payment was declined')
    return step.succeeded({ payment: step.input, result }, 'Paid')
  },
})

const payment = definePipeline({ name: 'payment', steps: [awaitResult], cancellable: true })

export default defineApp({ pipelines: [example, payment, remittance, bulkPayout], webhooks: [providerWebhook] })
