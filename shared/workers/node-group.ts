import { flushSpans } from '../execution/tracing.ts'
import type { Engine } from '../operations/engine.ts'
import type { Invocation } from '../operations/options.ts'
import { LeaseLostError } from '../redis/errors.ts'
import type { InvocationRequest } from '../redis/options.ts'
import { runHooks } from './hooks.ts'
import { runSteps } from './steps.ts'

export type NodeGroupRequest = Extract<InvocationRequest, { nodeGroup: string }>

/** Serves one invocation of a node group's function. Hooks have invocations of their own, so none can crash a step. */
export async function runNodeGroup(engine: Engine, request: NodeGroupRequest, invocation: Invocation): Promise<void> {
  const app = await engine.app()
  const { log } = engine.options
  const { pool, nodeGroup, shard } = request
  if (pool === 'hooks') return runHooks(engine, app, request, invocation)
  try {
    await runSteps(engine, app, { pool, nodeGroup, shard }, invocation)
  } catch (error) {
    if (!(error instanceof LeaseLostError)) throw error
    log.warn(error.message, { nodeGroup, shard, error: error.cause })
  } finally {
    await flushSpans().catch((error: unknown) => log.warn('Failed to export spans', { error }))
  }
}
