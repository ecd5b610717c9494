import type { Processes } from '../../harness/processes.ts'
import { startPostgres } from '../../harness/servers.ts'
import type { Stack, StackOptions } from '../../harness/types.ts'
import type { WorkerMethods } from './worker.ts'

const defaultParameters = { pool: 40 }

export async function startStack(
  scope: AsyncDisposableStack,
  processes: Processes,
  { env, parameters }: StackOptions,
): Promise<Stack> {
  const databaseUrl = await startPostgres(scope, processes)
  const workerEnv = { ...env, NODE_NO_WARNINGS: '1' }
  const worker = processes.forkModule<WorkerMethods>('worker', new URL('worker.ts', import.meta.url), workerEnv)
  const port = await worker.callMethod('startServer', { ...defaultParameters, ...parameters, databaseUrl })
  return { clientOptions: { url: `http://127.0.0.1:${port}` } }
}
