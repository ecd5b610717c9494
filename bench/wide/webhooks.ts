import { createServer, type IncomingMessage, type ServerResponse } from 'node:http'
import { json } from 'node:stream/consumers'
import type { Summary } from '../../dist/shared/index.js'
import { listenOnLoopback } from '../harness/listen.ts'
import { runConcurrently, waitUntil } from '../harness/load.ts'
import { createNextOrder, defineWideCase } from './fixture.ts'

const receiverCount = 100

/** Resolves to the receivers' URLs. Every tenth receiver never responds; the others add to `deliveredTxIds`. */
function startReceivers(scope: AsyncDisposableStack, deliveredTxIds: Set<string>): Promise<string[]> {
  async function recordDelivery(request: IncomingMessage, response: ServerResponse): Promise<void> {
    deliveredTxIds.add(((await json(request)) as Summary).metadata.txId)
    response.end()
  }
  async function startReceiver(isResponsive: boolean): Promise<string> {
    const server = createServer((request, response) => {
      if (isResponsive) recordDelivery(request, response).catch(() => {})
    })
    scope.defer(() => server.close().closeAllConnections())
    return `http://127.0.0.1:${await listenOnLoopback(server)}/`
  }
  return Promise.all(Array.from({ length: receiverCount }, (_, index) => startReceiver(index % 10 !== 0)))
}

export const webhooksCase = defineWideCase(
  `from the first start until the 90 responsive receivers of ${receiverCount} have all their deliveries`,
  async (startFixture) => {
    await using scope = new AsyncDisposableStack()
    const deliveredTxIds = new Set<string>()
    const urls = await startReceivers(scope, deliveredTxIds)
    const fixture = await startFixture(scope)
    for (const count of [1000, 10_000].map(fixture.scaleCount)) {
      for (const transport of fixture.selectTransports('connect', 'http')) {
        const expectedCount = deliveredTxIds.size + count - Math.ceil(count / 10)
        await fixture.measureTask(`${count} deliveries`, transport, count, async (client) => {
          await runConcurrently(count, 256, (index) =>
            client.submitTransaction('steps', createNextOrder(), urls[index % receiverCount]),
          )
          await waitUntil(`${expectedCount} webhooks are delivered`, () => deliveredTxIds.size === expectedCount, {
            intervalMs: 5,
          })
        })
      }
    }
  },
)
