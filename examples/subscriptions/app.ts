import { defineApp, definePipeline, defineSchedule, defineStep, type Step } from 'txyard'
import { provider } from './fake-provider.ts'
import { invoice } from './invoice.ts'

/** Starts the invoices of one page of customers in each run, and keeps the page cursor in its state. */
const startInvoices = defineStep({
  type: 'billing-run/start-invoices',
  async invoke(step: Step<{ month: string }, { lastCustomerId: string }>) {
    const customerIds = await provider.listCustomerIds(step.state?.lastCustomerId)
    for (const customerId of customerIds) {
      await step.startTransaction(customerId, {
        transactionType: invoice,
        data: { customerId },
        // A second billing run for the same month finds this invoice, and starts no other.
        metadata: { externalId: `${customerId}:${step.input.month}` },
      })
    }
    const lastCustomerId = customerIds.at(-1)
    return lastCustomerId ? step.retry({ after: 0, state: { lastCustomerId } }) : step.succeeded()
  },
})

const billingRun = definePipeline({ name: 'billing-run', steps: [startInvoices] })

const monthlyBilling = defineSchedule({
  name: 'monthly-billing',
  cron: '0 6 1 * *',
  timeZone: 'UTC',
  pipeline: billingRun,
  owner: 'billing',
  data: ({ scheduledTime }) => ({ month: new Date(scheduledTime).toISOString().slice(0, 7) }),
  catchUpWindow: '14d',
})

export default defineApp({ pipelines: [billingRun, invoice], schedules: [monthlyBilling] })
