import type { App } from '../shared/definition/app.ts'
import { getStepRunnerId } from '../shared/config/function-names.ts'
import { type SecretName, variables } from '../shared/config/variables.ts'
import { matchRoute, type Method, routes } from './routes.ts'

export { getWorkerFunctionId, getFunctionName } from '../shared/config/function-names.ts'
export { type SecretName, secretVariables, variables } from '../shared/config/variables.ts'

interface HandlerRequirements {
  readonly timeoutSeconds: number
  readonly memoryMb: number
  /** The secrets that the function reads. Without `redis` it needs no network, app or permission to invoke workers. */
  readonly secrets: readonly SecretName[]
  /** Whether the other functions, and this one, invoke it asynchronously. */
  readonly worker: boolean
}

const storeSecrets = ['redis', 'database'] as const
const apiRequirements = {
  timeoutSeconds: 29,
  memoryMb: 512,
  secrets: [...storeSecrets, 'operatorKey'],
  worker: false,
} as const

/** The requirements of each module `functions/<handler>.ts`, which exports `createHandler(host)`. */
export const handlers = {
  start: apiRequirements,
  status: apiRequirements,
  'set-switch': apiRequirements,
  control: { ...apiRequirements, secrets: [...apiRequirements.secrets, 'webhookSecret'] },
  console: { timeoutSeconds: 10, memoryMb: 256, secrets: [], worker: false },
  'webhook-endpoint': { ...apiRequirements, secrets: storeSecrets },
  'step-runner': { timeoutSeconds: 900, memoryMb: 1024, secrets: storeSecrets, worker: true },
  'webhook-delivery': { timeoutSeconds: 300, memoryMb: 512, secrets: [...storeSecrets, 'webhookSecret'], worker: true },
  sweeper: { timeoutSeconds: 120, memoryMb: 512, secrets: storeSecrets, worker: true },
  archiver: { timeoutSeconds: 300, memoryMb: 1024, secrets: storeSecrets, worker: true },
} as const satisfies Record<string, HandlerRequirements>

export type HandlerName = keyof typeof handlers

export interface FunctionSpec extends HandlerRequirements {
  /** Unique in a deployment. The Lambda's name is `getFunctionName(prefix, id)`. */
  readonly id: string
  readonly handler: HandlerName
  readonly routes: readonly { readonly method: Method; readonly path: string }[]
  /** Environment variables in addition to those that all functions share. */
  readonly environment: Readonly<Record<string, string>>
  readonly nodeGroup?: string
  readonly webhook?: string
}

/** The function that receives unmatched requests and responds with 404 or 405 as problem+json. */
export const fallbackFunctionId = 'status'

/** The scheduled event that invokes the sweeper. */
export const sweeperSchedule = { functionId: 'sweeper', everyMinutes: 1, event: { source: 'aws.events' } } as const

function getEndpointId(webhook: string): string {
  return `endpoint-${webhook}`
}

/** Lists the functions that serve an app with these node groups and provider webhooks. */
export function listFunctions(app: { nodeGroups: readonly string[]; webhooks: readonly string[] }): FunctionSpec[] {
  return (Object.keys(handlers) as HandlerName[]).flatMap((handler): FunctionSpec[] => {
    const handlerRoutes = Object.values(routes).filter((route) => route.handler === handler)
    const spec = { ...handlers[handler], id: handler, handler, routes: handlerRoutes, environment: {} }
    if (handler === 'step-runner') {
      return app.nodeGroups.map((nodeGroup) => ({
        ...spec,
        id: getStepRunnerId(nodeGroup),
        nodeGroup,
        environment: { [variables.nodeGroup]: nodeGroup },
      }))
    }
    if (handler === 'webhook-endpoint') {
      return app.webhooks.map((webhook) => ({
        ...spec,
        id: getEndpointId(webhook),
        webhook,
        routes: handlerRoutes.map(({ method, path }) => ({ method, path: path.replace('{name}', webhook) })),
      }))
    }
    return [spec]
  })
}

/** Returns the id of the function to which the gateway routes `method` and `path`. */
export function getRouteFunctionId(method: string, path: string, app: Pick<App, 'webhooks'>): string {
  const match = matchRoute(method, path)
  if (match?.operation !== 'providerWebhook') return match?.route.handler ?? fallbackFunctionId
  const name = match.parameters.name ?? ''
  return app.webhooks.has(name) ? getEndpointId(name) : fallbackFunctionId
}
