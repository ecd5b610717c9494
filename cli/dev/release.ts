import { rm } from 'node:fs/promises'
import { basename } from 'node:path'
import type { APIGatewayProxyEventV2 } from 'aws-lambda'
import { type HandlerName } from '../../functions/catalog.ts'
import type { Env } from '../../shared/config/variables.ts'
import { Instance } from './instance.ts'
import type { AppOutline } from './outline.ts'

/** Limits the memory and connections that idle instances use. */
const maxIdleWorkers = 4

/** One build of the app, with one instance for HTTP and one for each runner. An instance that exits is replaced. */
export class Release {
  #bundle: string
  #env: Env
  #instances = new Set<Instance>()
  #apiInstance: Instance | undefined
  #idleWorkers: Instance[] = []

  constructor(bundle: string, env: Env) {
    this.#bundle = bundle
    this.#env = env
  }

  #startInstance(role: 'api' | 'worker'): Instance {
    const instance = new Instance(role, this.#bundle, this.#env)
    this.#instances.add(instance)
    void instance.exited.then(() => this.#instances.delete(instance))
    return instance
  }

  async load(): Promise<AppOutline> {
    const worker = this.#startInstance('worker')
    this.#apiInstance = this.#startInstance('api')
    const [outline] = await Promise.all([worker.loaded, this.#apiInstance.loaded])
    this.#idleWorkers.push(worker)
    return outline
  }

  async install(): Promise<void> {
    await this.invoke('sweeper', { install: basename(this.#bundle, '.mjs') })
  }

  async invoke(handler: HandlerName, event: unknown): Promise<unknown> {
    this.#idleWorkers = this.#idleWorkers.filter((instance) => instance.isAlive)
    const worker = this.#idleWorkers.pop() ?? this.#startInstance('worker')
    try {
      const result = await worker.invoke(handler, event)
      if (this.#idleWorkers.push(worker) > maxIdleWorkers) this.#idleWorkers.shift()?.drain()
      return result
    } catch (error) {
      worker.kill()
      throw error
    }
  }

  serve(request: APIGatewayProxyEventV2): Promise<unknown> {
    if (!this.#apiInstance?.isAlive) this.#apiInstance = this.#startInstance('api')
    return this.#apiInstance.call('api', request)
  }

  /** Lets running steps and requests finish, for up to `graceMs`. */
  async drain(graceMs: number): Promise<void> {
    const instances = [...this.#instances]
    for (const instance of instances) instance.drain()
    const timer = setTimeout(() => instances.forEach((instance) => instance.kill()), graceMs)
    await Promise.all(instances.map((instance) => instance.exited))
    clearTimeout(timer)
    await rm(this.#bundle, { force: true })
  }
}
