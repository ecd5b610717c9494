import { variables } from '../shared/config/variables.ts'
import { containRejections } from '../shared/execution/isolation.ts'
import { type NodeGroupRequest, runNodeGroup } from '../shared/workers/node-group.ts'
import type { Handler, Host } from './host.ts'
import { createWorkerHandler } from './worker.ts'

export function createHandler(host: Host): Handler<NodeGroupRequest, void> {
  const own = host.env[variables.nodeGroup]
  return createWorkerHandler(host, async (engine, request, invocation, runtime) => {
    // Another group's steps would run here with this group's role and secrets.
    if (own && request.nodeGroup !== own) throw new Error(`This function runs only the node group ${own}`)
    containRejections(runtime.log, { ownsProcess: !host.engine })
    // Loading the app again refreshes its secrets.
    await runtime.loadApp()
    await runNodeGroup(engine, request, invocation)
  })
}
