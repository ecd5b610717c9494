import { readOptional, readRequired } from '../shared/config/read.ts'
import { variables } from '../shared/config/variables.ts'
import { install } from '../shared/operations/install.ts'
import { readStats } from '../shared/operations/stats.ts'
import type { RecoveryRequest } from '../shared/recovery/requests.ts'
import type { InvocationRequest } from '../shared/redis/options.ts'
import { runSweeper, runTick } from '../shared/workers/sweeper.ts'
import type { Handler, Host } from './host.ts'
import { formatEmbeddedMetrics } from './metrics.ts'
import { createWorkerHandler } from './worker.ts'

/**
 * An invocation request, a deploy's install request, a `txyard doctor` or `restore` request, or the scheduled event.
 */
export type SweeperEvent = InvocationRequest | { install: string } | { recovery: RecoveryRequest } | { source?: string }

export function createHandler(host: Host): Handler<SweeperEvent, unknown> {
  const namespace = readOptional(host.env, variables.metricsNamespace)
  return createWorkerHandler<SweeperEvent, unknown>(host, async (engine, event, invocation) => {
    if ('install' in event) return install(engine, event.install)
    if ('recovery' in event) {
      const { serveRecovery } = await import('../shared/recovery/requests.ts')
      return serveRecovery(engine, event.recovery, invocation)
    }
    if ('pool' in event) return runSweeper(engine, event, invocation)
    await runTick(engine, invocation)
    if (namespace === undefined) return
    const deployment = readRequired(host.env, variables.functionPrefix)
    process.stdout.write(`${formatEmbeddedMetrics(await readStats(engine), namespace, deployment)}\n`)
  })
}
