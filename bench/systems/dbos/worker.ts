// DBOS is a library, so its workflows run in the process that receives the request, without a queue.
import { createServer, type IncomingMessage } from 'node:http'
import { json } from 'node:stream/consumers'
import { DBOS } from '@dbos-inc/dbos-sdk'
import { serveMethods } from '../../harness/ipc.ts'
import { listenOnLoopback } from '../../harness/listen.ts'
import { notifySleep } from '../../harness/sleep-notifications.ts'
import { applyStep, createWokenOrder, monthMs, type Order } from '../../workload.ts'

export type WorkerMethods = typeof methods

/** The workflow's output stores the last step. */
async function runSteps(order: Order): Promise<Order> {
  const first = await DBOS.runStep(async () => applyStep(1, order), { name: '1' })
  return applyStep(3, await DBOS.runStep(async () => applyStep(2, first), { name: '2' }))
}

async function waitForMessage(order: Order): Promise<Order> {
  notifySleep(order.id, order.id)
  return createWokenOrder(order, (await DBOS.recv<number>('go', monthMs / 2000))!)
}

const workflowsByPath: Record<string, (order: Order) => Promise<Order>> = {
  '/steps': DBOS.registerWorkflow(runSteps, { name: 'steps' }),
  '/wait': DBOS.registerWorkflow(waitForMessage, { name: 'wait' }),
}

async function handleRequest(request: IncomingMessage): Promise<unknown> {
  const body = await json(request)
  if (request.url === '/wake') {
    const { id, value } = body as { id: string; value: number }
    return DBOS.send(id, value, 'go')
  }
  const order = body as Order
  const runWorkflow = workflowsByPath[request.url!]!
  return DBOS.withNextWorkflowID(order.id, () => runWorkflow(order))
}

/** Resolves to the server's port. */
async function startServer({ databaseUrl, pool }: { databaseUrl: string; pool: number }): Promise<number> {
  DBOS.setConfig({
    name: 'bench',
    systemDatabaseUrl: databaseUrl,
    systemDatabasePoolSize: pool,
    enableOTLP: false,
    tracingEnabled: false,
    logLevel: 'error',
  })
  await DBOS.launch()
  const server = createServer({ keepAliveTimeout: 65_000 }, (request, response) => {
    handleRequest(request).then(
      (output) => response.end(JSON.stringify(output)),
      (error: unknown) => response.writeHead(500).end(String(error)),
    )
  })
  return listenOnLoopback(server)
}

const methods = { startServer }
serveMethods(methods)
