// The process that serves the HTTP functions behind the local gateway.
import { createServer } from 'node:http'
import { serveMethods } from '../../harness/ipc.ts'
import { listenOnLoopback } from '../../harness/listen.ts'
import app from './app.ts'
import { createEngineFactory } from './internals/engine.ts'
import {
  createGatewayListener,
  getRouteFunctionId,
  type HandlerName,
  type Integration,
  type LambdaFunction,
  loadFunction,
} from './internals/functions.ts'
import { UsageMeter } from './meter.ts'

type Invoker = (name: HandlerName, event: unknown) => Promise<unknown>

export type ApiMethods = typeof methods

const { env } = process
const loadApp = async (): Promise<typeof app> => app
const createEngine = await createEngineFactory(env, { app: loadApp })
const meter = new UsageMeter()

/** Requests share an engine, which batches their Redis calls, as in `txyard dev`. */
function createBatchedInvoker(): Invoker {
  const engine = createEngine()
  const instances: Partial<Record<HandlerName, Promise<LambdaFunction>>> = {}
  return async (name, event) => (await (instances[name] ??= loadFunction(name, { env, loadApp, engine })))(event)
}

/** An instance handles one request at a time and has its own engine, connections and caches, as on Lambda. */
function createUnbatchedInvoker(): Invoker {
  const idleByHandler: Partial<Record<HandlerName, LambdaFunction[]>> = {}
  return async (name, event) => {
    const idleInstances = (idleByHandler[name] ??= [])
    const instance = idleInstances.pop() ?? (await loadFunction(name, { env, loadApp, engine: createEngine() }))
    return meter.recordInvocation(name, () => instance(event)).finally(() => idleInstances.push(instance))
  }
}

/** Resolves to the server's port. */
function startServer(isBatched: boolean): Promise<number> {
  const invokeFunction = isBatched ? createBatchedInvoker() : createUnbatchedInvoker()
  // The app has no provider webhooks, so each route's function id is a handler name.
  const routeRequest: Integration = (event) =>
    invokeFunction(getRouteFunctionId(event.requestContext.http.method, event.rawPath, app) as HandlerName, event)
  return listenOnLoopback(
    createServer({ keepAliveTimeout: 65_000 }, createGatewayListener(routeRequest, console.error)),
  )
}

const methods = { startServer, readUsage: meter.readUsage.bind(meter) }
serveMethods(methods)
