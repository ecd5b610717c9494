import { randomUUID } from 'node:crypto'
import { createServer } from 'node:http'
import { createClient, type Status } from '../../../shared/client/index.ts'
import { toJson } from '../../../shared/model/json.ts'
import { startServer } from '../deployed/listen.ts'
import { startStack } from '../../support/stack.ts'
import { waitUntil } from '../../support/wait-until.ts'

/** Starts a stack that runs app.ts, with an operator's client and a webhook receiver. */
export async function startFixture() {
  const stack = await startStack({ app: 'test/e2e/commands/app.ts', args: ['--quiet'] })
  const operator = createClient({ url: stack.url, apiKey: stack.operatorKey })
  const receiver = { status: 500 }
  const webhookServer = await startServer(createServer((_, response) => response.writeHead(receiver.status).end()))

  const waitForStatus = (txId: string, status: Status) =>
    waitUntil(`${txId} is ${status}`, async () => (await operator.status(txId)).metadata.status === status)
  const waitForWebhookStatus = (txId: string, status: string) =>
    waitUntil(`the webhook of ${txId} is ${status}`, async () => (await operator.state(txId)).webhook.status === status)

  /** Starts a transaction and returns its txId once it has `status`. */
  async function startTransaction(
    transactionType: string,
    status: Status,
    {
      owner = 'acme',
      data = {},
      ...metadata
    }: { owner?: string; data?: unknown; externalId?: string; webhook?: string } = {},
  ) {
    const { txId } = (await operator.start({ owner, transactionType, data, metadata })).metadata
    await waitForStatus(txId, status)
    return txId
  }

  /** The receiver responds with 500 until `receiver.status` is changed. */
  async function startWithFailedWebhook(owner: string) {
    receiver.status = 500
    const txId = await startTransaction('echo', 'success', { owner, webhook: webhookServer.url })
    await waitForWebhookStatus(txId, 'failed')
    return txId
  }

  /** Sends `values` to a transaction that has already finished, and returns its txId once the events are listed. */
  async function sendLateEvents(webhook: string, values: unknown[], externalId: string = randomUUID()) {
    const txId = await startTransaction('echo', 'success', { externalId })
    const events = values.map((value, index) => ({
      owner: 'acme',
      externalId,
      switch: 'outcome',
      value,
      eventId: `evt-${index}`,
    }))
    const response = await fetch(`${stack.url}/webhooks/${webhook}`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: toJson(events),
    })
    if (!response.ok) throw new Error(`Webhook ${webhook} responded with ${await response.text()}`)
    await waitUntil(`${values.length} events of ${txId} are unhandled`, async () => {
      const page = await operator.listUnhandledEvents({ webhook, limit: 200 })
      return page.events.filter((event) => event.txId === txId).length === values.length
    })
    return txId
  }

  async function stop() {
    webhookServer.close()
    await stack.stop()
  }
  return {
    stack,
    operator,
    receiver,
    waitForStatus,
    waitForWebhookStatus,
    startTransaction,
    startWithFailedWebhook,
    sendLateEvents,
    stop,
  }
}

export type Fixture = Awaited<ReturnType<typeof startFixture>>
