import { setTimeout as sleep } from 'node:timers/promises'
import type { WindowSummary } from './caller.ts'
import { mapValues } from './statistics.ts'
import type { SystemUnderTest } from './system-under-test.ts'
import type { ArchiveBacklog, FunctionUsage, Load } from './types.ts'

export interface RunTiming {
  /** How long the load runs before the measured time, so that archiving and eviction are active throughout it. */
  leadSeconds: number
  seconds: number
}

export interface RunResult extends WindowSummary {
  /** Transactions started on this system, including those of earlier runs. */
  totalCount: number
  perSecond: number
  /** CPU time per transaction, by process role. */
  cpuMicroseconds: Record<string, number>
  /** Usage during the measured time, by Lambda function. Empty for a peer. */
  functions: Record<string, FunctionUsage>
  /** At the end of the measured time. */
  backlog?: ArchiveBacklog
}

/** Measures one run, then waits for the system's background work so that it does not overlap the next run. */
export async function measureRun(
  { stack, caller, processes }: SystemUnderTest,
  load: Load,
  { leadSeconds, seconds }: RunTiming,
): Promise<RunResult> {
  await caller.callMethod('startLoad', load)
  await sleep(leadSeconds * 1000)
  const [usageBefore = {}] = await Promise.all([stack.readUsage?.(), caller.callMethod('rotateWindow')])
  const cpuBefore = processes.readCpuMicroseconds()
  await sleep(seconds * 1000)
  const cpuAfter = processes.readCpuMicroseconds()
  const [summary, usageAfter = {}, backlog] = await Promise.all([
    caller.callMethod('rotateWindow'),
    stack.readUsage?.(),
    stack.readBacklog?.(),
  ])
  const totalCount = await caller.callMethod('stopLoad')
  await stack.drainBacklog?.(totalCount)
  return {
    ...summary,
    totalCount,
    perSecond: summary.count / summary.seconds,
    cpuMicroseconds: mapValues(cpuAfter, (total, role) => (total - (cpuBefore[role] ?? 0)) / summary.count),
    functions: mapValues(usageAfter, ({ invocations, durationMs }, name) => ({
      invocations: invocations - (usageBefore[name]?.invocations ?? 0),
      durationMs: durationMs - (usageBefore[name]?.durationMs ?? 0),
    })),
    backlog,
  }
}
