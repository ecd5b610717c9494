// A line must fail to compile exactly if the comment above it gives a part of the message.
import { definePipeline, defineStep, type Step } from 'txyard'
import { z } from 'zod'

const order = z.object({ amount: z.number() })
const charge = defineStep({
  type: 'charge',
  invoke: (step: Step<{ amount: number }>) => step.succeeded({ chargeId: 'ch', at: new Date() }),
  // error: Property 'chargeID' does not exist
  rollback: (step) => step.output.chargeID,
})
const payout = defineStep({ type: 'payout', invoke: (step: Step<{ iban: string }>) => step.succeeded() })
const dated = defineStep({ type: 'dated', invoke: (step: Step<{ at: Date }>) => step.succeeded() })
const child = definePipeline({ name: 'child', steps: [payout] })

// error: 'number' is not assignable to type 'Promise<StepResult>
defineStep({ type: 'forgot', invoke: () => 42 })

definePipeline({
  name: 'after-a-step',
  steps: [
    charge,
    { stepType: 'util/delay', min: 1 },
    // error: Property 'iban' is missing
    payout,
  ],
})

// error: Property 'iban' is missing
definePipeline({ name: 'after-the-schema', input: order, steps: [payout] })

// error: Type 'string' is not assignable to type 'Date'
definePipeline({ name: 'through-json', steps: [charge, dated] })

// error: Property 'iban' is missing
definePipeline({ name: 'into-a-child', input: order, steps: [{ stepType: 'util/child-pipeline', pipeline: child }] })

definePipeline({
  name: 'no-such-list',
  input: order,
  // error: items is not an array field of the step's input
  steps: [{ stepType: 'util/parallel', pipeline: child, over: 'items', onFailure: 'continue' }],
})

// error: 'switch' is missing
definePipeline({ name: 'built-in', steps: [{ stepType: 'util/wait', timeout: '1m' }] })
