// Runs the selected benchmarks in sequence and prints their targets.
import { measureCost } from './cost.ts'
import { describeMachine } from './harness/machine.ts'
import { printLine, printTable, redirectTextToStderr } from './harness/report.ts'
import type { Benchmark, BenchmarkResult } from './harness/types.ts'
import { parseOptions } from './options.ts'
import { footprintRows } from './rows/footprint.ts'
import { sideBySideRows } from './rows/side-by-side.ts'
import { wideCases } from './wide/cases.ts'

function selectBenchmarks(args: string[]): [string, Benchmark][] {
  if (args[0] === 'cost') return [['cost', measureCost]]
  const isWide = args[0] === 'wide'
  const available = new Map(Object.entries(isWide ? wideCases : { ...sideBySideRows, ...footprintRows }))
  const names = isWide ? args.slice(1) : args
  if (names.length === 0) return [...available]
  return names.map((name) => {
    const benchmark = available.get(name)
    if (benchmark) return [name, benchmark]
    console.error(`Unknown ${isWide ? 'case' : 'row'} "${name}". Expected one of: ${[...available.keys()].join(' ')}`)
    process.exit(2)
  })
}

const options = parseOptions()
const benchmarks = selectBenchmarks(options.names)
if (options.json) redirectTextToStderr()
const machine = describeMachine()
printLine(Object.values(machine).join('; '))

const results: Record<string, BenchmarkResult> = {}
for (const [name, runBenchmark] of benchmarks) {
  try {
    results[name] = await runBenchmark({ ...options, name })
  } catch (error) {
    console.error(`${name} failed:`, error)
    results[name] = { error: String(error) }
    process.exitCode = 1
  }
}

const targetRows = Object.entries(results).flatMap(([name, { targets = [] }]) =>
  targets.map(({ metric, value, goal, met }) => [name, metric, value, goal, met ? 'met' : 'MISSED']),
)
if (targetRows.length > 0) printTable('Targets', ['row', 'metric', 'result', 'target', ''], targetRows)
printLine(`\nTook ${Math.round(process.uptime())} s`)
const json = options.json ? `${JSON.stringify({ machine, options, results }, null, 2)}\n` : ''
process.stdout.write(json, () => process.exit())
