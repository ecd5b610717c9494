import { createServer } from 'node:http2'
import { type Context, createEndpointHandler, service } from '@restatedev/restate-sdk'
import { serveMethods } from '../../harness/ipc.ts'
import { listenOnLoopback } from '../../harness/listen.ts'
import { notifySleep } from '../../harness/sleep-notifications.ts'
import { applyStep, createWokenOrder, type Order } from '../../workload.ts'

export type WorkerMethods = typeof methods

/** A plain service with an idempotency key does less work than a workflow. The handler's output stores the last step. */
const benchService = service({
  name: 'bench',
  handlers: {
    async steps(context: Context, order: Order): Promise<Order> {
      const first = await context.run('1', () => applyStep(1, order))
      return applyStep(3, await context.run('2', () => applyStep(2, first)))
    },
    async wait(context: Context, order: Order): Promise<Order> {
      const { id, promise } = context.awakeable<number>()
      notifySleep(order.id, id)
      return createWokenOrder(order, await promise)
    },
  },
})

/** Resolves to the server's port. */
function startServer(): Promise<number> {
  return listenOnLoopback(createServer(createEndpointHandler({ services: [benchService] })))
}

const methods = { startServer }
serveMethods(methods)
