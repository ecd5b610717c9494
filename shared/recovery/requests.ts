import type { Engine } from '../operations/engine.ts'
import type { Invocation } from '../operations/options.ts'
import { type Finding, runDoctor } from './doctor.ts'
import { type RestoreProgress, restoreStores } from './restore.ts'

/** The command's request to the sweeper's function, which can reach the stores. */
export type RecoveryRequest =
  { action: 'doctor'; seconds: number } | { action: 'restore'; trustSleepers?: boolean | undefined }

export interface RecoveryResults {
  doctor: Finding[]
  restore: RestoreProgress
}

/** A restore returns this often, so that its progress shows. */
const restoreCallMs = 10_000
const marginMs = 20_000

export function serveRecovery(
  engine: Engine,
  request: RecoveryRequest,
  { deadline }: Invocation,
): Promise<Finding[] | RestoreProgress> {
  const getDeadline = (ms: number): number => Math.min(Date.now() + ms, deadline - marginMs)
  return request.action === 'doctor'
    ? runDoctor(engine, getDeadline(request.seconds * 1000))
    : restoreStores(engine, { trustSleepers: request.trustSleepers, deadline: getDeadline(restoreCallMs) })
}
