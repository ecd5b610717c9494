import type { FlowEntry, State, Status } from '../model/views.ts'

export interface TimelineRow {
  entry: FlowEntry
  /** The number of pipelines that enclose the entry. */
  depth: number
  name: string
  status: Status | 'rolledBack'
  /** Undefined until the entry ends. */
  end: number | undefined
}

/** Returns the flow entries in chronological order, each with its depth and current status. */
export function buildTimeline({ flow, transactionData: data }: State): TimelineRow[] {
  const rolledBackIndexes = new Set(
    flow
      .filter((entry) => entry.phase === 'rollback' && entry.completionStatus === 'success')
      .map((entry) => entry.undoes),
  )
  const completion = data.completionTime === null ? undefined : Date.parse(data.completionTime)
  const depths = new Map<number | undefined, number>()
  return flow.map((entry) => {
    const depth = (depths.get(entry.p) ?? -1) + 1
    depths.set(entry.i, depth)
    return {
      entry,
      depth,
      name: (entry.phase === 'pipeline' ? entry.pipelineName : undefined) ?? entry.stepType ?? data.transactionType,
      status: rolledBackIndexes.has(entry.i) ? 'rolledBack' : (entry.completionStatus ?? data.status),
      end: entry.ts3 > 0 ? entry.ts3 : completion,
    }
  })
}
