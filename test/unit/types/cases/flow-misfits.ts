// A line must fail to compile exactly if the comment above it gives a part of the message.
import { connect, definePipeline, defineSchedule, defineStep, defineWebhook } from 'txyard'
import type { Step, WebhookRequest } from 'txyard'
import { createClient } from 'txyard/client'
import { z } from 'zod'
import { approval, fraud, installment, order, payout, shipment, stock } from './flow-definitions.ts'

defineStep({
  type: 'messages',
  async invoke(step: Step<unknown, { count: number }>) {
    // error: Cannot find name 'aproval'. Did you mean 'approval'?
    await step.getSwitch(aproval)
    // error: Type '"switch"' is not assignable to type '"event"'
    await step.receiveEvents(approval)
    // error: Type '"switch"' is not assignable to type '"event"'
    step.retry({ wakeEvent: approval })
    // error: Argument of type '"grnted"' is not assignable to parameter of type '"denied" | "granted" | null'
    await step.setSwitch(approval, 'grnted')
    // error: Property 'parcell' does not exist
    step.log.info((await step.receiveEvents(shipment))[0]!.value.parcell)
    // error: Property 'total' does not exist
    step.log.info(step.state?.total)
    // error: Type 'number' is not assignable to type 'string'
    await step.startTransaction('payout', { transactionType: payout, data: { iban: 1 } })
    // error: Property 'data' is missing
    await step.startTransaction('payout', { transactionType: payout })
    // error: Type 'string' is not assignable to type 'number'
    return step.retry({ state: { count: 'one' } })
  },
})

const operations = connect()
// error: Type 'number' is not assignable to type 'string'
await operations.sendEvent('tx', shipment, { parcel: 1 })
// error: Argument of type 'true' is not assignable to parameter of type '"denied" | "granted" | null'
await operations.setSwitch('tx', approval, true)
// error: Type '"switch"' is not assignable to type '"event"'
await operations.sendEvent('tx', approval, 'granted')

const client = createClient({ url: 'http://127.0.0.1', apiKey: 'key' })
// error: Property 'parcel' is missing
await client.sendEvent('tx', shipment, { weight: 1 })
// error: Argument of type 'true' is not assignable to parameter of type '"denied" | "granted" | null'
await client.setSwitch('tx', approval, true)

defineWebhook({
  name: 'wrong-event',
  verify: () => true,
  // error: Type 'number' is not assignable to type 'string'
  route: ({ body }: WebhookRequest<{ id: number }>) => ({ txId: 'tx', event: shipment, value: { parcel: body.id } }),
})
defineWebhook({
  name: 'wrong-switch',
  verify: () => true,
  // error: Type 'number' is not assignable to type '"denied" | "granted" | null'
  route: async ({ body }) => [{ txId: body.id, switch: approval, value: Number(body.status) }],
})

const schedule = { name: 'daily', cron: '@daily', timeZone: 'UTC', owner: 'acme' }
// error: Type 'number' is not assignable to type 'string'
defineSchedule({ ...schedule, pipeline: payout, data: { iban: 1 } })
// error: Type 'number' is not assignable to type 'string'
defineSchedule({ ...schedule, pipeline: payout, data: ({ scheduledTime }) => ({ iban: scheduledTime }) })
// error: Property 'data' is missing
defineSchedule({ ...schedule, pipeline: payout })

definePipeline({
  name: 'wrong-kind',
  // error: Type '"switch"' is not assignable to type '"event"'
  events: [approval],
  steps: [{ stepType: 'util/delay', min: 1 }],
})

// error: Type '"grnted"' is not assignable to type '"denied" | "granted"'
definePipeline({ name: 'wrong-equals', steps: [{ stepType: 'util/wait', switch: approval, equals: 'grnted' }] })

// error: Property 'equals' is missing
definePipeline({ name: 'never-true', steps: [{ stepType: 'util/wait', switch: approval }] })

definePipeline({
  name: 'branch-input',
  input: order,
  steps: [
    {
      stepType: 'util/branches',
      branches: {
        fraud,
        // error: Property 'iban' is missing
        payout,
      },
    },
  ],
})

definePipeline({
  name: 'branches-of-a-string',
  input: z.string(),
  // error: util/branches needs an object as its input
  steps: [{ stepType: 'util/branches', branches: { named: 'fraud' } }],
})

const ship = defineStep({ type: 'ship', invoke: (step: Step<{ stock: number }>) => step.succeeded() })
definePipeline({
  name: 'branch-output',
  input: order,
  // error: Type 'string' is not assignable to type 'number'
  steps: [{ stepType: 'util/branches', branches: { fraud, stock } }, ship],
})

definePipeline({
  name: 'loop-input',
  input: z.object({ sku: z.string() }),
  // error: Property 'amount' is missing
  steps: [{ stepType: 'util/loop', pipeline: installment, while: 'isOpen' }],
})

const dropAmount = defineStep({
  type: 'drop',
  invoke: (step: Step<{ amount: number }>) => step.succeeded({ isOpen: true }),
})
const lossy = definePipeline({ name: 'lossy', steps: [dropAmount] })
// error: PipelineThatAcceptsItsOwnOutput<{ isOpen: boolean; }>
definePipeline({ name: 'loop-output', steps: [{ stepType: 'util/loop', pipeline: lossy, while: 'isOpen' }] })

// error: isOpn is not a boolean field of the pipeline's output
definePipeline({ name: 'no-field', steps: [{ stepType: 'util/loop', pipeline: installment, while: 'isOpn' }] })

// error: amount is not a boolean field of the pipeline's output
definePipeline({ name: 'not-boolean', steps: [{ stepType: 'util/loop', pipeline: installment, while: 'amount' }] })

definePipeline({
  name: 'route-input',
  input: order,
  // error: Property 'iban' is missing
  steps: [{ stepType: 'util/child-pipeline', field: 'sku', map: { payout } }],
})

definePipeline({
  name: 'route-field',
  input: order,
  // error: bank is not a field of the step's input
  steps: [{ stepType: 'util/child-pipeline', field: 'bank', map: { fraud } }],
})

definePipeline({
  name: 'parallel-item',
  input: z.object({ orders: z.array(order) }),
  // error: Property 'iban' is missing
  steps: [{ stepType: 'util/parallel', pipeline: payout, over: 'orders', onFailure: 'continue' }],
})
