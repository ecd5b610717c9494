import { createServer } from 'node:http'
import { listenOnLoopback } from '../../harness/listen.ts'
import type { NodeProcess, Processes } from '../../harness/processes.ts'
import {
  createInvokeListener,
  getFunctionName,
  type HandlerName,
  handlers,
  type LambdaFunction,
  listFunctions,
  sweeperSchedule,
} from './internals/functions.ts'
import { UsageMeter } from './meter.ts'
import type { WorkerMethods } from './worker.ts'

export interface LocalLambda {
  /** `baseEnv` with the URL of the Invoke endpoint. */
  env: Record<string, string>
  meter: UsageMeter
  /** Sends the sweeper its scheduled event, without waiting for the result. */
  triggerSweep: () => void
}

const rolesByHandler: Partial<Record<HandlerName, string>> = { 'step-runner': 'runner', start: 'api' }

/** Returns the role of the process that runs `handler`. */
export function getProcessRole(handler: HandlerName): string {
  return rolesByHandler[handler] ?? handler
}

/**
 * Serves Lambda's Invoke endpoint for the worker functions. Each runner has its own process, as on Lambda. The
 * invocations of any other function share one process, so that 16 shards do not need 64 processes.
 */
export async function startLambda(
  scope: AsyncDisposableStack,
  processes: Processes,
  baseEnv: Record<string, string>,
): Promise<LocalLambda> {
  const meter = new UsageMeter()
  const idleByHandler: Partial<Record<HandlerName, NodeProcess<WorkerMethods>[]>> = {}
  const workerFunctions = listFunctions({ nodeGroups: ['master'], webhooks: [] }).filter(({ worker }) => worker)

  function findFunction(name: string): LambdaFunction | undefined {
    const spec = workerFunctions.find(({ id }) => getFunctionName(baseEnv.TXYARD_FUNCTION_PREFIX!, id) === name)
    return spec && ((event) => invokeFunction(spec.handler, event))
  }

  const server = createServer(createInvokeListener(findFunction, console.error))
  scope.defer(() => server.close().closeAllConnections())
  const env = { ...baseEnv, TXYARD_LAMBDA_ENDPOINT: `http://127.0.0.1:${await listenOnLoopback(server)}` }

  function addInstance(handler: HandlerName): Promise<unknown> {
    const instance = processes.forkModule<WorkerMethods>(
      getProcessRole(handler),
      new URL('worker.ts', import.meta.url),
      {
        ...env,
        BENCH_HANDLER: handler,
        AWS_LAMBDA_FUNCTION_MEMORY_SIZE: String(handlers[handler].memoryMb),
      },
    )
    const idleInstances = (idleByHandler[handler] ??= [])
    idleInstances.push(instance)
    return instance.ready
  }

  async function invokeFunction(handler: HandlerName, event: unknown): Promise<unknown> {
    const idleInstances = (idleByHandler[handler] ??= [])
    if (idleInstances.length === 0) void addInstance(handler)
    const isExclusive = handler === 'step-runner'
    const instance = isExclusive ? idleInstances.pop()! : idleInstances[0]!
    try {
      return await meter.recordInvocation(handler, () => instance.callMethod('invokeHandler', event))
    } finally {
      if (isExclusive) idleInstances.push(instance)
    }
  }

  function triggerSweep(): void {
    invokeFunction(sweeperSchedule.functionId, sweeperSchedule.event).catch(console.error)
  }

  const runners = Array<HandlerName>(Number(baseEnv.TXYARD_SHARDS)).fill('step-runner')
  await Promise.all([...runners.map(addInstance), addInstance('archiver'), addInstance('sweeper')])
  await invokeFunction('sweeper', { install: 'bench' })
  scope.use(setInterval(triggerSweep, sweeperSchedule.everyMinutes * 60_000))
  triggerSweep()
  return { env, meter, triggerSweep }
}
