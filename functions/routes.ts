export type Method = 'GET' | 'POST' | 'PUT' | 'DELETE'

/** The key types that may call a route. A client key is further restricted by its owner and by the pipeline. */
export type Access = 'none' | 'client' | 'operator' | 'both'

export interface Route {
  readonly method: Method
  /** In API Gateway's notation: `{name}` matches one segment and `{name+}` all remaining segments. */
  readonly path: string
  readonly handler: 'start' | 'status' | 'set-switch' | 'control' | 'console' | 'webhook-endpoint'
  readonly access: Access
}

const transactionPath = '/v1/transactions/{id}'

/** The HTTP API, by operation. */
export const routes = {
  start: { method: 'POST', path: '/v1/transactions', handler: 'start', access: 'client' },
  startBatch: { method: 'POST', path: '/v1/transactions/batch', handler: 'start', access: 'client' },
  list: { method: 'GET', path: '/v1/transactions', handler: 'status', access: 'both' },
  status: { method: 'GET', path: transactionPath, handler: 'status', access: 'both' },
  state: { method: 'GET', path: `${transactionPath}/state`, handler: 'status', access: 'operator' },
  getSwitch: { method: 'GET', path: `${transactionPath}/switches/{name}`, handler: 'status', access: 'both' },
  setSwitch: { method: 'PUT', path: `${transactionPath}/switches/{name}`, handler: 'set-switch', access: 'both' },
  sendEvent: { method: 'POST', path: `${transactionPath}/events/{name}`, handler: 'set-switch', access: 'both' },
  cancel: { method: 'POST', path: `${transactionPath}/cancel`, handler: 'control', access: 'both' },
  wake: { method: 'POST', path: `${transactionPath}/wake`, handler: 'control', access: 'operator' },
  resume: { method: 'POST', path: `${transactionPath}/resume`, handler: 'control', access: 'operator' },
  skip: { method: 'POST', path: `${transactionPath}/skip`, handler: 'control', access: 'operator' },
  redeliver: { method: 'POST', path: `${transactionPath}/redeliver`, handler: 'control', access: 'operator' },
  abort: { method: 'POST', path: `${transactionPath}/abort`, handler: 'control', access: 'operator' },
  pause: { method: 'POST', path: '/v1/pause', handler: 'control', access: 'operator' },
  unpause: { method: 'POST', path: '/v1/unpause', handler: 'control', access: 'operator' },
  webhookSecret: { method: 'GET', path: '/v1/webhook-secret', handler: 'control', access: 'client' },
  createKey: { method: 'POST', path: '/v1/keys', handler: 'control', access: 'operator' },
  listKeys: { method: 'GET', path: '/v1/keys', handler: 'control', access: 'operator' },
  revokeKey: { method: 'DELETE', path: '/v1/keys/{id}', handler: 'control', access: 'operator' },
  listUnhandledEvents: { method: 'GET', path: '/v1/unhandled-events', handler: 'status', access: 'operator' },
  stats: { method: 'GET', path: '/v1/stats', handler: 'status', access: 'operator' },
  health: { method: 'GET', path: '/v1/health', handler: 'status', access: 'none' },
  openapi: { method: 'GET', path: '/v1/openapi.json', handler: 'status', access: 'none' },
  providerWebhook: { method: 'POST', path: '/webhooks/{name}', handler: 'webhook-endpoint', access: 'none' },
  consolePage: { method: 'GET', path: '/console', handler: 'console', access: 'none' },
  consoleFile: { method: 'GET', path: '/console/{file+}', handler: 'console', access: 'none' },
} as const satisfies Record<string, Route>

export type Operation = keyof typeof routes

export interface RouteMatch {
  operation: Operation
  route: Route
  /** The path parameters, not percent-decoded. */
  parameters: Record<string, string>
}

const patterns = (Object.keys(routes) as Operation[]).map((operation) => {
  const route: Route = routes[operation]
  const source = route.path
    .replaceAll('.', '\\.')
    .replace(/\{(\w+)(\+?)\}/g, (_, name: string, greedy: string) => `(?<${name}>${greedy ? '.+' : '[^/]+'})`)
  return { operation, route, pattern: new RegExp(`^${source}/?$`) }
})

export function matchRoute(method: string, path: string): RouteMatch | undefined {
  for (const { operation, route, pattern } of patterns) {
    const match = route.method === method && pattern.exec(path)
    if (match) return { operation, route, parameters: match.groups ?? {} }
  }
  return undefined
}

export function getAllowedMethods(path: string): Method[] {
  return patterns.filter(({ pattern }) => pattern.test(path)).map(({ route }) => route.method)
}
