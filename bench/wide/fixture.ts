// Starts a txyard stack for a wide case, and times and prints the case's measurements.
import { spawnSync } from 'node:child_process'
import { runConcurrently, waitUntil } from '../harness/load.ts'
import { Processes } from '../harness/processes.ts'
import { runWithProfiling } from '../harness/profile.ts'
import { formatValue, printLine, printRow } from '../harness/report.ts'
import { sumValues } from '../harness/statistics.ts'
import { checkMaximum } from '../harness/targets.ts'
import type { Benchmark, StackOptions } from '../harness/types.ts'
import { isSelected, type Options } from '../options.ts'
import { createClient, type TxyardClient } from '../systems/txyard/client.ts'
import { handlers } from '../systems/txyard/internals/functions.ts'
import type { ScriptTotals } from '../systems/txyard/script-log.ts'
import { startStack, type TxyardStack } from '../systems/txyard/stack.ts'
import { assertThreeStepsApplied, createOrder, type Order } from '../workload.ts'
import { createCliClient } from './cli-client.ts'

export type TransportName = 'connect' | 'http' | 'cli'

export interface Fixture extends TxyardStack {
  clients: Record<TransportName, TxyardClient>
  /** Runs `task`, then prints and records one measurement. */
  measureTask(
    label: string,
    transport: TransportName,
    itemCount: number,
    task: (client: TxyardClient) => Promise<void>,
  ): Promise<void>
  /** Returns those of `names` that `--only` includes. */
  selectTransports(...names: TransportName[]): TransportName[]
  /** Multiplies `count` by `--scale`, rounding up. */
  scaleCount: (count: number) => number
}

interface Measurement {
  label: string
  transport: TransportName
  itemCount: number
  seconds: number
  msPerItem: number
  longestMs: number
  runnerMb: number
  scripts: ScriptTotals[]
}

const header = [
  '',
  'transport',
  'items',
  'seconds',
  'ms per item',
  'longest script call, ms',
  'over 10 ms',
  'runner MB',
]
const columnWidths = [33, 9, 9, 7, 11, 34, 10, 9]
let orderCount = 0

export function createNextOrder(bytes?: number): Order {
  return createOrder(`order-${++orderCount}`, bytes)
}

export async function runThreeSteps(client: TxyardClient, bytes?: number): Promise<void> {
  const order = createNextOrder(bytes)
  assertThreeStepsApplied(await client.runTransaction('steps', order), order)
}

/** Each CLI call starts a process, so the CLI makes only two calls, in sequence. */
export function limitLoad(
  transport: TransportName,
  count: number,
  inFlight: number,
): [count: number, inFlight: number] {
  return transport === 'cli' ? [2, 1] : [count, inFlight]
}

export function waitUntilSucceeded(
  fixture: Fixture,
  expectedCount: number,
  options: Parameters<typeof waitUntil>[2],
): Promise<void> {
  const isComplete = async (): Promise<boolean> => (await fixture.countSucceeded()) === expectedCount
  return waitUntil(`${expectedCount} transactions have succeeded`, isComplete, options)
}

/** SLOWLOG counts wall-clock time, and a deployed Redis does not compete with its callers for a core. */
function setRealTimePriority(redisPid: number): void {
  const { status } = spawnSync('chrt', ['--fifo', '--reset-on-fork', '--pid', '1', String(redisPid)])
  if (status !== 0)
    printLine('  chrt failed to give Redis a real-time priority, so script times include scheduling delay')
}

async function startFixture(
  scope: AsyncDisposableStack,
  options: Options,
  overrides: StackOptions,
  measurements: Measurement[],
): Promise<Fixture> {
  const processes = new Processes(scope)
  const stack = await startStack(scope, processes, {
    transport: 'http',
    shards: options.shards,
    runners: options.runners ?? 2,
    ...overrides,
  })
  setRealTimePriority(stack.redis.pid)
  const clients = {
    connect: createClient({ ...stack.clientOptions, url: undefined }),
    http: createClient(stack.clientOptions),
    cli: createCliClient(stack.clientOptions),
  }
  for (const client of Object.values(clients)) scope.defer(() => client.close())
  for (const client of [clients.connect, clients.http]) await runConcurrently(500, 64, () => runThreeSteps(client))
  await stack.drainBacklog(1000)

  const measureTask: Fixture['measureTask'] = async (label, transport, itemCount, task) => {
    async function measureSeconds(): Promise<number> {
      const startedAt = performance.now()
      await task(clients[transport])
      return (performance.now() - startedAt) / 1000
    }
    processes.readAndResetPeakRssMb('runner')
    await stack.scriptLog.startRecording(500)
    const seconds = await (options.profile
      ? runWithProfiling(`${label} ${transport}`, processes, stack.scriptLog, measureSeconds)
      : measureSeconds())
    const scripts = await stack.scriptLog.readTotals()
    const [slowest] = scripts.toSorted((a, b) => b.longestMs - a.longestMs)
    const longestMs = slowest?.longestMs ?? 0
    const msPerItem = (seconds * 1000) / itemCount
    const runnerMb = processes.readAndResetPeakRssMb('runner')
    measurements.push({ label, transport, itemCount, seconds, msPerItem, longestMs, runnerMb, scripts })
    const longestCall = slowest ? `${formatValue(longestMs)} ${slowest.script}` : 'under 0.5'
    const over10MsCount = sumValues(scripts.map((totals) => totals.over10MsCount))
    printRow([label, transport, itemCount, seconds, msPerItem, longestCall, over10MsCount, runnerMb], columnWidths)
  }

  return {
    ...stack,
    clients,
    measureTask,
    selectTransports: (...names) => names.filter((name) => isSelected(options, name)),
    scaleCount: (count) => Math.ceil(count * options.scale),
  }
}

/** `runCase` receives a function that starts a fixture. Disposing `scope` stops that fixture. */
export function defineWideCase(
  title: string,
  runCase: (startFixture: (scope: AsyncDisposableStack, overrides?: StackOptions) => Promise<Fixture>) => Promise<void>,
): Benchmark {
  return async (options) => {
    const measurements: Measurement[] = []
    printLine(`\n${options.name}: ${title}`)
    printRow(header, columnWidths)
    await runCase((scope, overrides = {}) => startFixture(scope, options, overrides, measurements))
    const getMaximum = (field: 'longestMs' | 'runnerMb'): number =>
      Math.max(0, ...measurements.map((measurement) => measurement[field]))
    const targets = [
      checkMaximum('longest script call, ms', getMaximum('longestMs'), 10),
      checkMaximum("runner's peak RSS, MB", getMaximum('runnerMb'), handlers['step-runner'].memoryMb),
    ]
    return { results: measurements, targets }
  }
}
