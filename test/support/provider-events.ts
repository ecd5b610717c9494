import { defineWebhook } from '../../shared/index.ts'
import { deliverEvent } from '../../shared/operations/events.ts'
import { awaitGo, createPipeline, createStep, startTestEngine } from './engine.ts'
import { waitUntil } from './servers.ts'

/** After the switch `go` is set, adds the reference `input.reference`, and succeeds with the switch `stage`. */
const addReference = createStep('add-reference', async (context) => {
  if (!(await context.getSwitch('go'))) return context.retry({ wakeSwitch: 'go' })
  await context.addReference(context.input.reference)
  return context.succeeded({ stage: await context.getSwitch('stage') })
})

/** Starts an engine with the webhooks `psp`, whose `onUnhandled` calls are recorded, and `bank`, which has no hook. */
export async function startEventEngine({ pipelines = [], settings = {}, onUnhandled = () => {}, ...options } = {}) {
  const hookCalls = []
  const createWebhook = (name, hook) => defineWebhook({ name, verify: () => true, route() {}, onUnhandled: hook })
  const definition = {
    settings,
    pipelines: [createPipeline('wait', [awaitGo]), createPipeline('reference', [addReference]), ...pipelines],
    webhooks: [
      createWebhook('psp', (event, reason) => (hookCalls.push({ ...event, reason }), onUnhandled(event, reason))),
      createWebhook('bank'),
    ],
  }
  const client = await startTestEngine(definition, options)
  return {
    client,
    definition,
    hookCalls,
    sendEvent: (event, webhook = 'psp') => deliverEvent(client.engine, webhook, { switch: 'stage', ...event }),
    async startSleeper(transactionType = 'wait', data = {}, metadata = {}) {
      const txId = await client.startTransaction(transactionType, data, metadata)
      await client.waitUntilAsleep(txId)
      return txId
    },
    async finishSleeper(txId) {
      await client.setSwitch(txId, 'go', true)
      return client.result(txId)
    },
    /** Waits until Redis has no event record, and returns the hook's calls as sorted `<value> <reason>` strings. */
    async waitForReports() {
      await waitUntil('no event record remains', async () => (await client.stats()).events.held === 0)
      return hookCalls.map(({ value, reason }) => `${value} ${reason}`).toSorted()
    },
  }
}
