// Summarizes, compares and prints the runs of a side-by-side row.
import type { RunResult } from '../harness/measure.ts'
import { formatSpread, formatValue, printLine, printTable } from '../harness/report.ts'
import { computeSpread, mapValues, type Spread, sumValues } from '../harness/statistics.ts'
import { checkMaximum, checkMinimum, type Target } from '../harness/targets.ts'
import type { ArchiveBacklog } from '../harness/types.ts'

type Metric = 'perSecond' | 'p50' | 'p99'

/** Bounds on txyard's median divided by a peer's: a minimum for `perSecond`, and a maximum for a latency. */
export type Goals = Partial<Record<Metric, number>>

export interface SystemResult extends Record<Metric, Spread> {
  /** The median CPU time per transaction, by process role. */
  cpuMicroseconds: Record<string, number>
  runs: RunResult[]
}

export interface Ratio extends Target {
  peer: string
}

type ResultsBySystem = Record<string, SystemResult>

const metricLabels: Record<Metric, string> = { perSecond: 'per second', p50: 'p50 ms', p99: 'p99 ms' }

function isTxyard(name: string): boolean {
  return name.startsWith('txyard')
}

function computeCpuSpread(runs: RunResult[], role: string): Spread {
  return computeSpread(runs.map(({ cpuMicroseconds }) => cpuMicroseconds[role] ?? 0))
}

export function summarizeRuns(runs: RunResult[]): SystemResult {
  return {
    ...mapValues(metricLabels, (_, metric) => computeSpread(runs.map((run) => run[metric]))),
    cpuMicroseconds: mapValues(runs[0]!.cpuMicroseconds, (_, role) => computeCpuSpread(runs, role).median),
    runs,
  }
}

/** Compares each configuration of txyard with each peer. */
export function computeRatios(results: ResultsBySystem, goals: Goals): Ratio[] {
  const { txyard = [], peers = [] } = Object.groupBy(Object.entries(results), ([name]) =>
    isTxyard(name) ? 'txyard' : 'peers',
  )
  return txyard.flatMap(([name, result]) =>
    peers.flatMap(([peer, peerResult]) =>
      (Object.entries(goals) as [Metric, number][]).map(([metric, bound]) => {
        const checkBound = metric === 'perSecond' ? checkMinimum : checkMaximum
        const ratio = result[metric].median / peerResult[metric].median
        return { peer, ...checkBound(`${name} / ${peer}, ${metricLabels[metric]}`, ratio, bound) }
      }),
    ),
  )
}

/** Compares txyard's Redis CPU time per transaction with tuned BullMQ's. Empty unless both systems ran. */
export function computeRedisCpuRatios({ txyard, bullmq }: ResultsBySystem, maximum: number): Ratio[] {
  if (!txyard || !bullmq) return []
  const ratio = txyard.cpuMicroseconds.redis! / bullmq.cpuMicroseconds.redis!
  return [{ peer: 'bullmq', ...checkMaximum('txyard / bullmq (tuned), Redis CPU per transaction', ratio, maximum) }]
}

function printBacklog(name: string, runs: RunResult[]): void {
  const formatMaximum = (field: keyof ArchiveBacklog): string =>
    formatValue(Math.max(...runs.map(({ backlog }) => backlog![field])))
  printLine(
    `  ${name}, largest backlog at the end of a run: ${formatMaximum('unarchivedCount')} batches to archive, ` +
      `the oldest for ${formatMaximum('lagMs')} ms; ${formatMaximum('unevictedCount')} to evict`,
  )
}

function printEarlySwitches(name: string, runs: RunResult[]): void {
  const fraction = sumValues(runs.map((run) => run.earlySwitchCount)) / sumValues(runs.map((run) => run.count))
  if (fraction > 0)
    printLine(`  ${name}: ${formatValue(100 * fraction)}% of switches were set before the sleep was stored`)
}

function formatCpuByRole({ cpuMicroseconds }: SystemResult): string {
  const components = Object.entries(cpuMicroseconds).map(([role, value]) => `${role} ${formatValue(Math.round(value))}`)
  return `${formatValue(sumValues(Object.values(cpuMicroseconds)))}: ${components.join(', ')}`
}

export function printResults(title: string, results: ResultsBySystem, isThroughput: boolean): void {
  const metrics: Metric[] = isThroughput ? ['perSecond'] : ['p50', 'p99']
  const entries = Object.entries(results)
  const hasRedis = entries.every(([, { cpuMicroseconds }]) => 'redis' in cpuMicroseconds)
  const header = [
    'system',
    ...metrics.map((metric) => metricLabels[metric]),
    ...(hasRedis ? ['Redis CPU µs per transaction'] : []),
    'total CPU µs per transaction',
  ]
  const rows = entries.map(([name, result]) => [
    name,
    ...metrics.map((metric) => formatSpread(result[metric])),
    ...(hasRedis ? [formatSpread(computeCpuSpread(result.runs, 'redis'))] : []),
    formatCpuByRole(result),
  ])
  printTable(title, header, rows)
  for (const [name, { runs }] of entries) {
    if (!isThroughput || !isTxyard(name)) continue
    printBacklog(name, runs)
    printEarlySwitches(name, runs)
  }
}
