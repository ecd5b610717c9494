import { getRouteFunctionId, listFunctions } from '../../functions/catalog.ts'
import type { Host } from '../../functions/host.ts'
import type { App } from '../../shared/definition/app.ts'
import type { Engine } from '../../shared/operations/engine.ts'
import type { Integration } from '../aws/gateway.ts'
import { loadFunction } from '../aws/functions.ts'
import { getAppOutline } from './outline.ts'
import { webhookReceiverPath, receiveWebhook } from './webhook-receiver.ts'

/** Loads the HTTP functions into this process. They share `host.engine`, which batches their Redis calls. */
export async function createApi(app: App, host: Host & { engine: Engine }): Promise<Integration> {
  const specs = listFunctions(getAppOutline(app)).filter((spec) => !spec.worker)
  const functions = new Map(
    await Promise.all(specs.map(async ({ id, handler }) => [id, await loadFunction(handler, host)] as const)),
  )

  return (event) => {
    if (event.rawPath === webhookReceiverPath) return receiveWebhook(host.engine, event)
    return functions.get(getRouteFunctionId(event.requestContext.http.method, event.rawPath, app))!(event)
  }
}
