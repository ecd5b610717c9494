import type { Processes } from '../../harness/processes.ts'
import { startRedis } from '../../harness/servers.ts'
import type { Stack, StackOptions } from '../../harness/types.ts'
import type { WorkerMethods } from './worker.ts'

interface BullmqParameters {
  /** The total for all `Worker` objects of a process. */
  concurrency: number
  /** `Worker` objects per process. */
  instances: number
  processes: number
  /** The maximum number of jobs in one `addBulk`. */
  bulk: number
  removeOnComplete: boolean
}

export interface BullmqConfig extends BullmqParameters {
  connection: { host: string; port: number }
}

function getDefaultParameters({ inFlight = 1, delayMs }: StackOptions): BullmqParameters {
  const instances = Math.min(inFlight, delayMs ? 64 : 16)
  return { concurrency: Math.max(inFlight, 256), instances, processes: 1, bulk: 32, removeOnComplete: false }
}

export async function startStack(
  scope: AsyncDisposableStack,
  processes: Processes,
  options: StackOptions,
): Promise<Stack> {
  const redis = await startRedis(scope, processes, options.delayMs)
  const config: BullmqConfig = {
    ...getDefaultParameters(options),
    ...options.parameters,
    connection: { host: '127.0.0.1', port: Number(new URL(redis.url).port) },
  }
  const workers = Array.from({ length: config.processes }, () =>
    processes.forkModule<WorkerMethods>('worker', new URL('worker.ts', import.meta.url), options.env),
  )
  await Promise.all(workers.map((worker) => worker.callMethod('startWorkers', config)))
  return { clientOptions: config, redis }
}
