import type { InvocationRequest } from '../shared/redis/options.ts'
import { runDelivery } from '../shared/workers/delivery.ts'
import type { Handler, Host } from './host.ts'
import { createWorkerHandler } from './worker.ts'

export function createHandler(host: Host): Handler<InvocationRequest, void> {
  return createWorkerHandler(host, runDelivery)
}
