// Meters txyard's functions at constant rates, and prices the same work on AWS's two workflow services.
import { measureRun } from './harness/measure.ts'
import { type Cell, formatValue, printLine, printTable } from './harness/report.ts'
import { mapValues, sumValues } from './harness/statistics.ts'
import { startSystem } from './harness/system-under-test.ts'
import { checkMaximum } from './harness/targets.ts'
import type { BenchmarkResult, FunctionUsage } from './harness/types.ts'
import type { Options } from './options.ts'
import { readArchiveBytes } from './systems/txyard/internals/archive.ts'
import { type HandlerName, handlers } from './systems/txyard/internals/functions.ts'
import { getProcessRole } from './systems/txyard/lambda.ts'

/** Per transaction, except for `memoryMb` and `perMillion`. */
interface FunctionCost extends FunctionUsage {
  memoryMb: number
  cpuMs: number
  billedMs: number
  /** Dollars per million transactions. */
  perMillion: number
}

interface RateCost {
  perSecond: number
  achievedPerSecond: number
  functions: Record<string, FunctionCost>
  /** Dollars per million transactions for the worker functions. */
  fromCode: number
  /** `fromCode` plus the `start` function and the gateway. */
  overHttp: number
  millionsPerMonth: number
  /** Per transaction. */
  archiveBytes: number
}

/** US dollars in us-east-1, on arm64, with no free tier or volume discount. */
const prices = {
  request: 0.2e-6,
  gbSecond: 0.0000133334,
  gatewayRequest: 1e-6,
  transition: 25e-6,
  expressRequest: 1e-6,
  expressGbSecond: 0.00001667,
  durableOperation: 8e-6,
  durableGbWritten: 0.25,
}
/** Dollars per month for each profile of docs/deployment.md. */
const fixedCosts = { production: 440, sandbox: 70 }
const monthSeconds = 730 * 3600
/** A function has one vCPU at this memory size, and a proportional fraction below it. */
const fullCoreMb = 1769
const rates = [1, 100, 1000]

function computeLambdaCost(invocations: number, durationMs: number, memoryMb: number): number {
  return invocations * prices.request + (durationMs / 1000) * (memoryMb / 1024) * prices.gbSecond
}

const threeTasksCost = computeLambdaCost(3, 3 * 2, 128)

/** The assumptions favour the service. */
const services = {
  'Step Functions': {
    perMillion: 1e6 * (5 * prices.transition + threeTasksCost),
    assumptions: 'start, 3 tasks and end; each task 2 ms at 128 MB',
  },
  'Lambda durable functions': {
    perMillion:
      1e6 *
      (4 * prices.durableOperation + ((5 * 200) / 2 ** 30) * prices.durableGbWritten + computeLambdaCost(1, 50, 128)),
    assumptions: 'start and 3 steps; 1 KB written; one invocation of 50 ms at 128 MB',
  },
}
const cheapestPerMillion = Math.min(...Object.values(services).map(({ perMillion }) => perMillion))
const expressPerMillion = 1e6 * (prices.expressRequest + 0.1 * (64 / 1024) * prices.expressGbSecond + threeTasksCost)

async function measureRate(options: Options, perSecond: number): Promise<RateCost> {
  await using scope = new AsyncDisposableStack()
  const system = await startSystem(scope, options, {
    system: 'txyard',
    transport: 'unbatched',
    delayMs: 3,
    runners: 16,
    // The archiver is invoked as often as with the default, and eviction begins before the measured time.
    settings: { evictAfter: '10s' },
  })
  const seconds = options.seconds ?? 20
  const timing = { leadSeconds: Math.floor(seconds * 0.8) + 0.5, seconds }
  const run = await measureRun(system, { workload: 'submit', perSecond }, timing)
  const functions = mapValues(run.functions, (usage, name): FunctionCost => {
    const handler = name as HandlerName
    const { memoryMb } = handlers[handler]
    const invocations = usage.invocations / run.count
    const durationMs = usage.durationMs / run.count
    const cpuMs = run.cpuMicroseconds[getProcessRole(handler)]! / 1000
    const billedMs = Math.max(durationMs, (cpuMs * fullCoreMb) / memoryMb)
    const perMillion = 1e6 * computeLambdaCost(invocations, billedMs, memoryMb)
    return { memoryMb, invocations, durationMs, cpuMs, billedMs, perMillion }
  })
  const gatewayPerMillion = prices.gatewayRequest * 1e6
  const overHttp = sumValues(Object.values(functions).map(({ perMillion }) => perMillion)) + gatewayPerMillion
  return {
    perSecond,
    achievedPerSecond: run.perSecond,
    functions,
    fromCode: overHttp - functions.start!.perMillion - gatewayPerMillion,
    overHttp,
    millionsPerMonth: (perSecond * monthSeconds) / 1e6,
    archiveBytes: (await readArchiveBytes(system.stack.database)) / run.totalCount,
  }
}

/** Returns the millions per month at which txyard costs as much as the cheaper service, by linear interpolation. */
function computeBreakEven(rateCosts: RateCost[], fixedCost: number): number | 'none' {
  let previous = { volume: 0, saving: -fixedCost }
  for (const { millionsPerMonth: volume, overHttp } of rateCosts) {
    const saving = volume * (cheapestPerMillion - overHttp) - fixedCost
    if (saving >= 0)
      return previous.volume + ((volume - previous.volume) * previous.saving) / (previous.saving - saving)
    previous = { volume, saving }
  }
  return 'none'
}

function printRateCost({ perSecond, achievedPerSecond, functions }: RateCost): void {
  printTable(
    `Per transaction at ${perSecond} a second (achieved ${formatValue(achievedPerSecond)}), with 3 ms added to Redis`,
    [
      'function',
      'MB',
      'invocations (measured)',
      'ms (measured)',
      'CPU ms (measured)',
      'billed ms (modelled)',
      '$ per million',
    ],
    Object.entries(functions).map(([name, cost]) => [
      name,
      cost.memoryMb,
      cost.invocations,
      cost.durationMs,
      cost.cpuMs,
      cost.billedMs,
      cost.perMillion,
    ]),
  )
}

function printComparison(rateCosts: RateCost[]): void {
  function buildRow(name: string, getCost: (rate: RateCost) => number, basis: string): Cell[] {
    return [name, ...rateCosts.map(getCost), basis]
  }
  const getFixedPerMillion = (rate: RateCost): number => fixedCosts.production / rate.millionsPerMonth
  printTable(
    'Dollars per million transactions of three steps',
    ['', ...rates.map((rate) => `${rate}/s`), 'basis'],
    [
      buildRow('txyard, variable, from code', (rate) => rate.fromCode, 'metered: the workers'),
      buildRow('txyard, variable, over HTTP', (rate) => rate.overHttp, 'metered: the workers, start and the gateway'),
      buildRow('txyard, fixed', getFixedPerMillion, `modelled: $${fixedCosts.production} a month at any rate`),
      buildRow('txyard, total, over HTTP', (rate) => rate.overHttp + getFixedPerMillion(rate), ''),
      ...Object.entries(services).map(([name, { perMillion, assumptions }]) =>
        buildRow(name, () => perMillion, `modelled: ${assumptions}`),
      ),
    ],
  )
}

export async function measureCost(options: Options): Promise<BenchmarkResult> {
  const rateCosts: RateCost[] = []
  for (const perSecond of rates) {
    const rateCost = await measureRate(options, perSecond)
    printRateCost(rateCost)
    rateCosts.push(rateCost)
  }
  printComparison(rateCosts)
  const breakEvens = mapValues(fixedCosts, (fixedCost) => ({
    fixedCost,
    millionsPerMonth: computeBreakEven(rateCosts, fixedCost),
  }))
  printTable(
    'Break-even with the cheaper service (modelled)',
    ['profile', 'fixed $ a month', 'million a month'],
    Object.entries(breakEvens).map(([profile, { fixedCost, millionsPerMonth }]) => [
      profile,
      fixedCost,
      millionsPerMonth,
    ]),
  )
  printLine(`
Billed time is the greater of the measured duration and the CPU time at the function's fraction of a core.
The services are started through their own APIs, with no gateway. No caller waits for a result.
Excluded: logs, data transfer, larger stores, and the archive's growth of ${formatValue(rateCosts.at(-1)!.archiveBytes)} bytes per transaction.
Step Functions Express would cost $${formatValue(expressPerMillion)}, but stores no step and times out after five minutes.`)
  const targets = rateCosts.flatMap(({ perSecond, fromCode, overHttp }) => [
    checkMaximum(`variable cost / the cheaper service, ${perSecond}/s, from code`, fromCode / cheapestPerMillion, 0.1),
    checkMaximum(`variable cost / the cheaper service, ${perSecond}/s, over HTTP`, overHttp / cheapestPerMillion, 0.1),
  ])
  return { results: { rateCosts, services, expressPerMillion, breakEvens }, targets }
}
