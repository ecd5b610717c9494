// The rows that measure resource use or timer lateness instead of throughput.
import { setTimeout as sleep } from 'node:timers/promises'
import { measureRun } from '../harness/measure.ts'
import { printTable } from '../harness/report.ts'
import { readDataBytes } from '../harness/servers.ts'
import { startSystem, type SystemConfig } from '../harness/system-under-test.ts'
import { checkMaximum } from '../harness/targets.ts'
import type { Benchmark, BenchmarkResult } from '../harness/types.ts'
import type { Options } from '../options.ts'
import { measureImports } from './imports.ts'

const txyard: SystemConfig<'txyard'> = { system: 'txyard', transport: 'connect' }
const bullmq: SystemConfig = { system: 'bullmq' }

/** Measures Redis's growth per transaction that sleeps on a switch and a 30-day timer, for two input sizes. */
async function measureSleeperBytes(options: Options, config: SystemConfig): Promise<{ small: number; large: number }> {
  await using scope = new AsyncDisposableStack()
  const { caller, stack } = await startSystem(scope, options, { ...config, settings: { deepSleepAfter: '250ms' } })
  let sleeperCount = 0
  async function addSleepers(unscaledCount: number, inputBytes: number): Promise<number> {
    const count = Math.ceil(unscaledCount * options.scale)
    const bytesBefore = await readDataBytes(stack.redis!)
    await caller.callMethod('addSleepers', count, inputBytes)
    sleeperCount += count
    await stack.waitUntilArchived?.('sleeping', sleeperCount)
    // Redis shrinks its hash tables and client buffers in the background.
    await sleep(2500)
    return ((await readDataBytes(stack.redis!)) - bytesBefore) / count
  }
  // The first batch is discarded: it also loads the scripts and fills BullMQ's event stream.
  await addSleepers(6000, 200)
  return { small: await addSleepers(16_000, 200), large: await addSleepers(4000, 10_000) }
}

async function measureSleepers(options: Options): Promise<BenchmarkResult> {
  const [txyardBytes, bullmqBytes] = await Promise.all([
    measureSleeperBytes(options, txyard),
    measureSleeperBytes(options, bullmq),
  ])
  const results = { txyard: txyardBytes, bullmq: bullmqBytes }
  printTable(
    "sleepers: growth of Redis's memory per long sleeper, in bytes",
    ['system', '200 B input', '10 KB input'],
    Object.entries(results).map(([name, { small, large }]) => [name, small, large]),
  )
  const targets = [
    checkMaximum('bytes, 200 B input', txyardBytes.small, 400),
    checkMaximum('bytes, 10 KB input', txyardBytes.large, 400),
  ]
  return { results, targets }
}

async function measureInvocations(options: Options): Promise<BenchmarkResult> {
  await using scope = new AsyncDisposableStack()
  const system = await startSystem(scope, options, { ...txyard, runners: 16 })
  const timing = { leadSeconds: 0, seconds: (options.seconds ?? 3) * options.runs }
  const usageBefore = await system.stack.readUsage()
  const { totalCount } = await measureRun(system, { workload: 'steps', perSecond: 100 }, timing)
  const results = Object.entries(await system.stack.readUsage()).map(([name, { invocations }]) => {
    const count = invocations - (usageBefore[name]?.invocations ?? 0)
    return { name, count, perTransaction: count / totalCount }
  })
  printTable(
    `invokes: ${totalCount} transactions at 100 a second, from idle`,
    ['function', 'invocations', 'per transaction'],
    results.map(({ name, count, perTransaction }) => [name, count, perTransaction]),
  )
  const runner = results.find(({ name }) => name === 'step-runner')!
  return { results, targets: [checkMaximum('runner invocations per transaction', runner.perTransaction, 0.02)] }
}

async function measureTimers(options: Options): Promise<BenchmarkResult> {
  await using scope = new AsyncDisposableStack()
  const system = await startSystem(scope, options, txyard)
  const timing = { leadSeconds: 2, seconds: (options.seconds ?? 3) * 2 }
  const { count, p50, p99 } = await measureRun(system, { workload: 'timer', perSecond: 200 }, timing)
  const title = 'timers: from the due time to the step running, at 200 a second'
  printTable(title, ['timers', 'p50 ms', 'p99 ms'], [[count, p50, p99]])
  return { results: { count, p50, p99 }, targets: [checkMaximum('lateness, p99 ms', p99, 250)] }
}

/** With a 50 ms delay that dominates the latency, latency divided by delay is the number of sequential round trips. */
async function measureRoundTrips(options: Options): Promise<BenchmarkResult> {
  await using scope = new AsyncDisposableStack()
  const configs: Record<string, SystemConfig> = {
    txyard,
    'txyard over HTTP': { ...txyard, transport: 'unbatched' },
    bullmq,
  }
  const results = await Promise.all(
    Object.entries(configs).map(async ([name, config]) => {
      const system = await startSystem(scope, options, { ...config, delayMs: 50, settings: { linger: '1s' } })
      const { p50 } = await measureRun(system, { workload: 'steps', inFlight: 1 }, { leadSeconds: 1.5, seconds: 3 })
      return { name, roundTrips: p50 / system.stack.redis!.pingMs! }
    }),
  )
  const rows = results.map(({ name, roundTrips }) => [name, Math.round(roundTrips), roundTrips])
  printTable('trips: sequential Redis round trips of three steps', ['system', 'round trips', 'latency / PING'], rows)
  return { results }
}

export const footprintRows: Record<string, Benchmark> = {
  trips: measureRoundTrips,
  sleepers: measureSleepers,
  invokes: measureInvocations,
  imports: measureImports,
  timers: measureTimers,
}
