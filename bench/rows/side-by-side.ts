// The rows in which several systems run the same load in alternating runs.
import { measureRun, type RunResult, type RunTiming } from '../harness/measure.ts'
import { runWithProfiling } from '../harness/profile.ts'
import { formatValue, printLine } from '../harness/report.ts'
import { startSystem, type SystemConfig, type SystemUnderTest } from '../harness/system-under-test.ts'
import type { Benchmark, BenchmarkOptions, BenchmarkResult, Load, WorkloadName } from '../harness/types.ts'
import { isSelected } from '../options.ts'
import { computeRatios, computeRedisCpuRatios, type Goals, printResults, summarizeRuns } from './comparison.ts'

interface Row {
  title: string
  workload: WorkloadName
  systems: Record<string, SystemConfig>
  /** A row with a goal for `perSecond` runs `--in-flight` transactions concurrently. The others run one at a time. */
  goals: Goals
  /** The goal for txyard's Redis CPU time per transaction divided by tuned BullMQ's. */
  maxRedisCpuRatio?: number
}

const directSystems: Row['systems'] = {
  txyard: { system: 'txyard', transport: 'connect' },
  bullmq: { system: 'bullmq' },
  'bullmq-plain': { system: 'bullmq', parameters: { instances: 1, bulk: 1 } },
}
const httpLatencySystems = {
  txyard: { system: 'txyard', transport: 'http' },
  restate: { system: 'restate' },
  dbos: { system: 'dbos' },
} satisfies Row['systems']
const httpThroughputSystems: Row['systems'] = {
  txyard: httpLatencySystems.txyard,
  'txyard-unbatched': { system: 'txyard', transport: 'unbatched' },
  restate: httpLatencySystems.restate,
  'restate-4': { system: 'restate', parameters: { partitions: 4 } },
}

const rows: Record<string, Row> = {
  connect: {
    title: 'Three steps, from code',
    workload: 'steps',
    systems: directSystems,
    goals: { perSecond: 3 },
    maxRedisCpuRatio: 0.45,
  },
  http: {
    title: 'Three steps, over HTTP with a long poll',
    workload: 'steps',
    systems: { ...httpThroughputSystems, dbos: httpLatencySystems.dbos },
    goals: { perSecond: 3 },
  },
  latency: { title: 'Three steps, from code', workload: 'steps', systems: directSystems, goals: { p50: 1, p99: 1 } },
  'http-latency': {
    title: 'Three steps, over HTTP',
    workload: 'steps',
    systems: httpLatencySystems,
    goals: { p50: 0.5, p99: 0.5 },
  },
  wake: {
    title: 'From switch set to step running, over HTTP',
    workload: 'wake',
    systems: httpLatencySystems,
    goals: { p50: 0.5 },
  },
  cycle: {
    title: 'Start, sleep, switch, finish, from code',
    workload: 'cycle',
    systems: directSystems,
    goals: { perSecond: 3 },
  },
  'http-cycle': {
    title: 'Start, sleep, switch, finish, over HTTP',
    workload: 'cycle',
    systems: httpThroughputSystems,
    goals: { perSecond: 3 },
  },
}

function isTxyardSystem(system: SystemUnderTest): system is SystemUnderTest<'txyard'> {
  return 'scriptLog' in system.stack
}

async function profileRun(
  name: string,
  system: SystemUnderTest<'txyard'>,
  load: Load,
  timing: RunTiming,
): Promise<void> {
  const before = await measureRun(system, load, { leadSeconds: 0, seconds: 0 })
  const after = await runWithProfiling(name, system.processes, system.stack.scriptLog, () =>
    measureRun(system, load, timing),
  )
  printLine(`  These profiles cover ${formatValue(after.totalCount - before.totalCount)} transactions.`)
}

async function runRow(options: BenchmarkOptions, row: Row, delayMs: number): Promise<BenchmarkResult> {
  const { title, workload, goals, maxRedisCpuRatio } = row
  const isThroughput = 'perSecond' in goals
  const inFlight = isThroughput ? options.inFlight : 1
  const load = { workload, inFlight }
  const seconds = (options.seconds ?? (delayMs ? 2 : 4)) * (isThroughput ? 1 : 0.5)
  const timing = { leadSeconds: isThroughput ? 0.75 : 0.1, seconds }
  const configs = Object.entries(row.systems).filter(
    ([name, { system }]) =>
      isSelected(options, name) &&
      // Restate and DBOS have no Redis to delay.
      (!delayMs || system === 'txyard' || system === 'bullmq') &&
      // With one transaction in flight, the two BullMQ configurations are equivalent.
      (isThroughput || name !== 'bullmq-plain'),
  )
  if (configs.length === 0) return {}

  await using scope = new AsyncDisposableStack()
  const entries = await Promise.all(
    configs.map(async ([name, config]) => ({
      name,
      system: await startSystem(scope, options, { ...config, delayMs, inFlight }),
      runs: [] as RunResult[],
    })),
  )
  // With one transaction in flight, the warm-up would be too short for V8 to optimize the code.
  const warmUpLoad: Load = { workload: workload === 'wake' ? 'cycle' : workload, inFlight: Math.max(inFlight, 16) }
  for (const { system } of entries) await measureRun(system, warmUpLoad, { leadSeconds: 0, seconds: 2 * seconds })
  for (let runIndex = 0; runIndex < options.runs; runIndex++) {
    for (const { system, runs } of entries) runs.push(await measureRun(system, load, timing))
  }

  const results = Object.fromEntries(entries.map(({ name, runs }) => [name, summarizeRuns(runs)]))
  const pingMs = entries[0]!.system.stack.redis?.pingMs
  const delayNote = delayMs ? `; a PING to Redis takes ${formatValue(pingMs)} ms` : ''
  printResults(`${options.name}: ${title}; ${inFlight} in flight${delayNote}`, results, isThroughput)
  const ratios = computeRatios(results, goals)
  if (maxRedisCpuRatio) ratios.push(...computeRedisCpuRatios(results, maxRedisCpuRatio))
  for (const { metric, value } of ratios) printLine(`  ${metric}: ${formatValue(value)}`)

  for (const { name, system } of entries) {
    if (options.profile && isTxyardSystem(system)) await profileRun(`${options.name} ${name}`, system, load, timing)
  }
  return delayMs
    ? { results, pingMs, ratios }
    : { results, ratios, targets: ratios.filter(({ peer }) => peer !== 'dbos') }
}

export const sideBySideRows: Record<string, Benchmark> = Object.fromEntries(
  [0, 3].flatMap((delayMs) =>
    Object.entries(rows).map(([name, row]): [string, Benchmark] => [
      delayMs ? `${name}+${delayMs}ms` : name,
      (options) => runRow(options, row, delayMs),
    ]),
  ),
)
