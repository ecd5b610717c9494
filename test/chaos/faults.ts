import { setTimeout as sleep } from 'node:timers/promises'
import type { Deployment, DeploymentOptions } from '../e2e/deployed/deployment.ts'
import { waitUntil } from '../support/wait-until.ts'
import type { Cluster } from './cluster.ts'
import type { Progress } from './fake-services.ts'
import { createRandom } from './random.ts'
import type { RedisProxy, ProxyFault } from './proxy.ts'

export interface Targets {
  deployment: Deployment
  cluster: Cluster
  proxies: RedisProxy[]
  progress: Progress
}

const workers = ['step-runner', 'step-runner', 'sweeper', 'archiver', 'webhook-delivery']
const tickMs = 5000
/** Each exceeds a runner's lease; the longest also exceeds an archiver's and a delivery's. */
const freezeDurationsMs = [4000, 6000, 22_000]

export class Faults {
  readonly counts = new Map<string, number>()
  readonly outages: [number, number][] = []
  isEnabled = false
  readonly #seed: number

  constructor(seed: number) {
    this.#seed = seed
  }

  recordFault(name: string, count = 1) {
    this.counts.set(name, (this.counts.get(name) ?? 0) + count)
  }

  /** Returns hooks that inject faults into Lambda's Invoke. They affect only invocations of workers. */
  createInvokeHooks(): Pick<DeploymentOptions, 'interceptInvocation' | 'onCall'> {
    const { drawBoolean, drawInteger } = createRandom(this.#seed, 'invokes')
    const shouldInject = (name: string) => this.isEnabled && drawBoolean(0.08) && (this.recordFault(name), true)
    return {
      onCall: ({ action }) =>
        action.startsWith('lambda') && shouldInject('invoke throttled') ? 'throttle' : undefined,
      async interceptInvocation({ event, run }) {
        if (!('pool' in Object(event))) return run()
        if (shouldInject('invoke dropped')) return undefined
        if (shouldInject('invoke delayed')) await sleep(drawInteger(500, 6000))
        return shouldInject('invoke doubled') ? Promise.all([run(), run()]) : run()
      },
    }
  }

  /** Runs the sweeper's schedule every `tickMs`. */
  startSchedule(deployment: Deployment) {
    const { drawBoolean } = createRandom(this.#seed, 'ticks')
    return setInterval(() => {
      if (this.isEnabled && drawBoolean(0.3)) this.recordFault('tick missed')
      else deployment.tick().catch(() => {})
    }, tickMs)
  }

  /** Injects every kind of process and socket fault in shuffled rounds, while `isEnabled` is true. */
  async injectProcessFaults({ deployment, cluster, proxies }: Targets, intervalMs: number, maxFreezeMs: number) {
    const { drawItem, drawInteger, drawBoolean } = createRandom(this.#seed, 'processes')
    const createWorkerFault = (name: string, faultType: string) => () => {
      const instance = drawItem(
        deployment.lambda.listInstances().filter(({ busy, config }) => busy && config.name.includes(name)),
      )
      if (!instance) return
      this.recordFault(`${name} ${faultType}`)
      if (faultType === 'killed') return instance.kill()
      instance.suspend()
      setTimeout(() => instance.resume(), Math.min(drawItem(freezeDurationsMs)!, maxFreezeMs))
    }
    const createProxyFault = (fault: ProxyFault) => () => {
      this.recordFault(`Redis ${fault}`)
      drawItem(proxies)!.injectFault(fault, () => drawBoolean(0.5))
    }
    const injectors = [
      ...workers.flatMap((name) => [createWorkerFault(name, 'killed'), createWorkerFault(name, 'frozen')]),
      ...(['loses a reply', 'loses a reply', 'drops traffic', 'delays a command'] as const).map(createProxyFault),
      () => (this.recordFault('scripts flushed'), void cluster.flushScripts()),
    ]
    for (
      let remaining: typeof injectors = [];
      this.isEnabled;
      await sleep(drawInteger(intervalMs / 2, intervalMs * 1.5))
    ) {
      if (remaining.length === 0) remaining = [...injectors]
      remaining.splice(drawInteger(0, remaining.length), 1)[0]!()
    }
  }

  async #runOutage(name: string, work: () => Promise<unknown>) {
    const startTime = Date.now()
    this.recordFault(name)
    await work()
    this.outages.push([startTime, Date.now()])
    console.log(`  ${name}: ${((Date.now() - startTime) / 1000).toFixed(1)} s`)
  }

  /** Injects each short store outage once. */
  async injectStoreFaults({ deployment, cluster }: Targets, gapMs: number, shouldContinue: () => boolean) {
    const { postgres } = deployment.stores
    const faults = {
      'Redis killed and restarted': () => cluster.restartPrimary(),
      'Redis failed over': () => cluster.failOver(),
      'slot moved': () => cluster.moveSlot(),
      'Postgres crashed and restarted': () => postgres.kill('SIGQUIT').then(() => postgres.start()),
    }
    for (const [name, work] of Object.entries(faults)) {
      await sleep(gapMs)
      if (shouldContinue()) await this.#runOutage(name, work)
    }
  }

  /** Stops Postgres for `downMs`. Nothing is archived meanwhile, so it also fills Redis. */
  async injectPostgresOutage({ deployment, cluster, progress }: Targets, downMs: number) {
    const { postgres } = deployment.stores
    let hasFreeMemory = async () => false
    await this.#runOutage('Postgres down', async () => {
      await postgres.kill('SIGQUIT')
      const { orderCount } = progress
      await sleep(downMs)
      await waitUntil('new work finishes without Postgres', () => progress.maxDeliveredIndex > orderCount)
      this.recordFault('Redis full')
      hasFreeMemory = await cluster.limitMemory()
      const { fullRejectionCount } = progress
      await waitUntil(
        'a full Redis responds to a start with 503',
        () => progress.fullRejectionCount > fullRejectionCount,
        60_000,
      )
      await postgres.start()
    })
    const [startTime, { started }] = [Date.now(), progress]
    const hasRecovered = async () => progress.started > started && (await hasFreeMemory())
    await waitUntil('a full Redis recovers by itself', hasRecovered, 60_000).finally(() => cluster.removeMemoryLimit())
    console.log(`  Redis had free memory again after ${((Date.now() - startTime) / 1000).toFixed(1)} s`)
  }
}
