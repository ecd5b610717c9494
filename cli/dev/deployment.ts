import { setMaxListeners } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import type { APIGatewayProxyEventV2 } from 'aws-lambda'
import { getFunctionName, listFunctions, handlers, sweeperSchedule, type HandlerName } from '../../functions/catalog.ts'
import type { Host } from '../../functions/host.ts'
import { createProblemResponse } from '../../functions/http/response.ts'
import { readEngineOptions } from '../../shared/config/environment.ts'
import type { Env } from '../../shared/config/variables.ts'
import { Engine } from '../../shared/operations/engine.ts'
import { TxyardError } from '../../shared/model/errors.ts'
import type { Log } from '../../shared/model/log.ts'
import type { LambdaFunction } from '../aws/lambda.ts'
import { functionPrefix } from './environment.ts'
import { loadFunction } from '../aws/functions.ts'
import type { AppOutline } from './outline.ts'
import { Release } from './release.ts'

/** How long `stop` waits for running steps. An interrupted step runs again after the next start. */
const stopGraceMs = 2000

/**
 * The functions of a local stack. Those that run user code belong to the current release. The sweeper, the archiver
 * and webhook delivery run in this process, where a step cannot crash them.
 */
export class Deployment {
  readonly engine: Engine
  #host: Host & { log: Log }
  #stopping = new AbortController()
  #releases = new Set<Release>()
  #currentRelease: Release | undefined
  #workerHandlers = new Map<string, HandlerName>()
  #loadedFunctions = new Map<HandlerName, Promise<LambdaFunction>>()
  #invocations = new Set<Promise<unknown>>()
  #deploying: Promise<unknown> = Promise.resolve()

  static async open(env: Env, log: Log): Promise<Deployment> {
    return new Deployment(env, log, new Engine(await readEngineOptions(env, { log })))
  }

  private constructor(env: Env, log: Log, engine: Engine) {
    this.engine = engine
    setMaxListeners(0, this.#stopping.signal)
    const loadApp = (): Promise<never> => Promise.reject(new Error('This function does not have the app'))
    this.#host = { env, log, engine, loadApp, stop: this.#stopping.signal }
  }

  /** Throws if `bundle` fails to load or install. The current release then keeps running. */
  async deploy(bundle: string): Promise<AppOutline> {
    this.#stopping.signal.throwIfAborted()
    const release = new Release(bundle, this.#host.env)
    this.#releases.add(release)
    try {
      const outline = await release.load()
      const activation = this.#activateRelease(release, outline)
      this.#deploying = activation.catch(() => {})
      await activation
      return outline
    } finally {
      for (const other of this.#releases) if (other !== this.#currentRelease) void this.#drainRelease(other)
    }
  }

  async #activateRelease(release: Release, outline: AppOutline): Promise<void> {
    // Functions are never removed: a node group that the app no longer has may still have transactions to mark stuck.
    for (const { id, handler, worker } of listFunctions(outline)) {
      if (worker) this.#workerHandlers.set(getFunctionName(functionPrefix, id), handler)
    }
    await release.install()
    this.#currentRelease = release
  }

  async #drainRelease(release: Release): Promise<void> {
    await release.drain(handlers['step-runner'].timeoutSeconds * 1000)
    this.#releases.delete(release)
  }

  findFunction(name: string): LambdaFunction | undefined {
    const handler = this.#workerHandlers.get(name)
    return handler && ((event) => this.#invoke(handler, event))
  }

  async #invoke(handler: HandlerName, event: unknown): Promise<unknown> {
    await this.#deploying
    if (this.#stopping.signal.aborted) return undefined
    if (handler === 'step-runner') return this.#runSteps(event)
    if (!this.#loadedFunctions.has(handler)) this.#loadedFunctions.set(handler, loadFunction(handler, this.#host))
    const invocation = this.#loadedFunctions.get(handler)!.then((invoke) => invoke(event))
    this.#invocations.add(invocation)
    return invocation.finally(() => this.#invocations.delete(invocation))
  }

  async #runSteps(request: unknown): Promise<void> {
    try {
      await this.#currentRelease?.invoke('step-runner', request)
    } catch (error) {
      if (this.#stopping.signal.aborted) return
      this.#host.log.warn(`${(error as Error).message}. Its steps run again when their leases expire.`)
      this.invokeSweeper()
    }
  }

  invokeSweeper(): void {
    // The handler has logged the cause.
    this.#invoke(sweeperSchedule.functionId, sweeperSchedule.event).catch(() => {})
  }

  /** The release is chosen for each request, so an open connection uses the new app after a reload. */
  async serve(request: APIGatewayProxyEventV2): Promise<unknown> {
    await this.#deploying
    try {
      if (this.#currentRelease && !this.#stopping.signal.aborted) return await this.#currentRelease.serve(request)
    } catch (error) {
      // A long poll that exceeds `stopGraceMs` is interrupted, which is not an error of the app.
      if (!this.#stopping.signal.aborted) throw error
    }
    return createProblemResponse(new TxyardError('unavailable', 'txyard dev is stopping'))
  }

  async stop(): Promise<void> {
    this.#stopping.abort()
    await Promise.all([
      ...Array.from(this.#releases, (release) => release.drain(stopGraceMs)),
      Promise.race([Promise.allSettled(this.#invocations), sleep(stopGraceMs)]),
    ])
  }
}
