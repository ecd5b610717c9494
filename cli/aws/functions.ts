import { handlers, type HandlerName } from '../../functions/catalog.ts'
import type { Handler, Host } from '../../functions/host.ts'
import { getModuleUrl } from '../package.ts'
import { createLambdaContext, type LambdaFunction } from './lambda.ts'

/** Loads the handler `name` for invocation in this process. */
export async function loadFunction(name: HandlerName, host: Host): Promise<LambdaFunction> {
  const { createHandler } = (await import(getModuleUrl(`functions/${name}`).href)) as {
    createHandler: (host: Host) => Handler<unknown, unknown>
  }
  const handler = createHandler(host)
  return (event) => handler(event, createLambdaContext(handlers[name].timeoutSeconds))
}
