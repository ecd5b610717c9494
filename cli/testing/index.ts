import { randomUUID } from 'node:crypto'
import { setMaxListeners } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import { getWorkerFunctionId, listFunctions, sweeperSchedule } from '../../functions/catalog.ts'
import type { Host } from '../../functions/host.ts'
import type { HttpResponse } from '../../functions/http/response.ts'
import type { App } from '../../shared/definition/app.ts'
import { requireApp } from '../../shared/definition/check-app.ts'
import { readEngineOptions } from '../../shared/config/environment.ts'
import { variables, type Env } from '../../shared/config/variables.ts'
import { advanceClock, readPendingWork } from '../../shared/operations/clock.ts'
import { Engine } from '../../shared/operations/engine.ts'
import { install } from '../../shared/operations/install.ts'
import { createOperations, type Operations } from '../../shared/operations/api.ts'
import type { InvocationRequest } from '../../shared/redis/options.ts'
import { toMs, type Duration } from '../../shared/model/duration.ts'
import { deriveOwnerSecret } from '../../shared/webhooks/signing.ts'
import { loadFunction } from '../aws/functions.ts'
import type { LambdaFunction } from '../aws/lambda.ts'
import { loopbackHosts } from '../dev/environment.ts'
import { createReadableLog } from '../dev/log.ts'
import { getAppOutline } from '../dev/outline.ts'
import { acquireServers, type SharedServers } from './servers.ts'
import { createWebhookEvent, type TestWebhookRequest, type TestWebhookResponse } from './webhook.ts'

export type { TestWebhookRequest, TestWebhookResponse }

export interface TestApp<A extends App = App> extends Operations<A>, AsyncDisposable {
  /** Resolves when nothing is queued, running or due: every transaction is asleep, stuck or final. */
  idle(): Promise<void>
  /** Moves the engine's clock and `step.now`, stopping at each due time on the way, and then waits as `idle` does. */
  advance(duration: Duration): Promise<void>
  /** Posts to a provider's webhook. An error response is returned as its HTTP status, not thrown. */
  webhook(name: string, request: TestWebhookRequest): Promise<TestWebhookResponse>
  /** The `whsec_...` that signs this owner's result webhooks. */
  webhookSecret(owner: string): string
}

/** How long `close` waits for running steps. */
const closeGraceMs = 2000
const masterSecret = 'txyard-testing'

function createEnvironment({ redisUrl, databaseUrl }: SharedServers): Env {
  return {
    [variables.redisUrl]: redisUrl,
    [variables.databaseUrl]: databaseUrl,
    [variables.namespace]: randomUUID(),
    [variables.functionPrefix]: 'test',
    [variables.allowedWebhookHosts]: loopbackHosts,
    [variables.webhookSecret]: masterSecret,
    [variables.logLevel]: process.env[variables.logLevel] ?? 'warn',
  }
}

function disableVerification(app: App): App {
  const webhooks = [...app.webhooks].map(([name, webhook]) => [name, { ...webhook, verify: () => true }] as const)
  return { ...app, webhooks: new Map(webhooks) }
}

/** Runs an app in this process, on the real engine, with an empty Redis and archive of its own. */
export async function testApp<A extends App>(app: A): Promise<TestApp<A>> {
  requireApp(app, "testApp's argument")
  await using setupResources = new AsyncDisposableStack()
  const env = createEnvironment(setupResources.use(await acquireServers()))
  const log = createReadableLog(env)
  const stopping = new AbortController()
  setMaxListeners(0, stopping.signal)
  const workers = new Map<string, LambdaFunction>()
  const invocations = new Set<Promise<unknown>>()

  function invokeFunction(functionId: string, event: unknown): void {
    if (stopping.signal.aborted) return
    const removeInvocation = (): boolean => invocations.delete(invocation)
    // The handler logs its own exceptions.
    const invocation: Promise<unknown> = workers.get(functionId)!(event).then(removeInvocation, removeInvocation)
    invocations.add(invocation)
  }

  const loadApp = (): Promise<App> => Promise.resolve(app)
  const invokeWorker = async (request: InvocationRequest): Promise<void> =>
    invokeFunction(getWorkerFunctionId(request), request)
  const engine = new Engine({
    ...(await readEngineOptions(env, { app: loadApp, log })),
    invokeWorker,
    logsStepErrors: true,
  })
  setupResources.defer(() => engine.close())
  const host: Host = { env, log, engine, loadApp, stop: stopping.signal }
  const tickTimer = setInterval(
    invokeFunction,
    sweeperSchedule.everyMinutes * 60_000,
    sweeperSchedule.functionId,
    sweeperSchedule.event,
  ).unref()

  setupResources.defer(async () => {
    stopping.abort()
    clearInterval(tickTimer)
    await Promise.race([Promise.all(invocations), sleep(closeGraceMs, undefined, { ref: false })])
  })

  async function waitUntilIdle(): ReturnType<typeof readPendingWork> {
    for (;;) {
      const work = await readPendingWork(engine)
      if (!work.busy) return work
      await sleep(1)
    }
  }

  async function advance(duration: Duration): Promise<void> {
    const ms = toMs(duration, 'The time to advance')
    let { now, nextDue } = await waitUntilIdle()
    const end = now + ms
    while (now < end) {
      await advanceClock(engine, Math.max(0, Math.min(nextDue ?? end, end) - now))
      invokeFunction(sweeperSchedule.functionId, sweeperSchedule.event)
      ;({ now, nextDue } = await waitUntilIdle())
    }
  }

  async function postWebhook(name: string, request: TestWebhookRequest): Promise<TestWebhookResponse> {
    const servedApp = request.verify === false ? disableVerification(app) : app
    const endpoint = await loadFunction('webhook-endpoint', { ...host, loadApp: () => Promise.resolve(servedApp) })
    const { statusCode, body } = (await endpoint(createWebhookEvent(name, request))) as HttpResponse
    return { status: statusCode, body }
  }

  for (const { id, handler, worker } of listFunctions(getAppOutline(app))) {
    if (worker) workers.set(id, await loadFunction(handler, host))
  }
  await install(engine, 'test')

  const resources = setupResources.move()
  const close = (): Promise<void> => resources.disposeAsync()
  return {
    ...createOperations<A>(engine),
    idle: () => advance(0),
    advance,
    webhook: postWebhook,
    webhookSecret: (owner) => deriveOwnerSecret(masterSecret, owner),
    close,
    [Symbol.asyncDispose]: close,
  }
}
