import { execFileSync } from 'node:child_process'
import { mkdtempDisposableSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { formatSpread, printTable } from '../harness/report.ts'
import { computeSpread, mapValues } from '../harness/statistics.ts'
import { checkMaximum } from '../harness/targets.ts'
import type { BenchmarkResult } from '../harness/types.ts'
import type { Options } from '../options.ts'

const handlerNames = ['start', 'set-switch'] as const
const baselineName = 'middy + ioredis + zod/mini'
const baselineSource = `
  import middy from '@middy/core'
  import * as z from 'zod/mini'
  export { Redis } from 'ioredis'
  const body = z.object({ id: z.string() })
  export const handler = middy(async (event) => z.parse(body, event))`

const timingSource = `
  const before = process.cpuUsage()
  await import(process.argv[1])
  const { user, system } = process.cpuUsage(before)
  console.log((user + system) / 1000)`

function measureImportCpuMs(bundleDirectory: string): number {
  const args = ['--input-type=module', '--eval', timingSource, join(bundleDirectory, 'index.mjs')]
  return Number(execFileSync(process.execPath, args, { encoding: 'utf8' }))
}

/** Measures the CPU time of importing the bundles that the CDK construct deploys, in a new process each time. */
export async function measureImports({ runs }: Options): Promise<BenchmarkResult> {
  const { bundleHandler, bundleSource, compileApp } = await import('../systems/txyard/internals/bundling.ts')
  using output = mkdtempDisposableSync(join(tmpdir(), 'bundles-'))
  const app = compileApp(join(import.meta.dirname, '../../examples/app.ts'), join(output.path, 'app'), {})
  const directories = {
    [baselineName]: join(output.path, 'baseline'),
    start: join(output.path, 'start'),
    'set-switch': join(output.path, 'set-switch'),
  }
  bundleSource(directories[baselineName], baselineSource)
  for (const name of handlerNames) bundleHandler(directories[name], name, app)

  const samples = Array.from({ length: runs * 3 }, () => mapValues(directories, measureImportCpuMs))
  const results = mapValues(directories, (_, name) => computeSpread(samples.map((sample) => sample[name])))
  const baselineMs = results[baselineName].median
  const rows = Object.entries(results).map(([name, cpuMs]) => [name, formatSpread(cpuMs), cpuMs.median / baselineMs])
  printTable('imports: CPU time of importing a bundle', ['bundle', 'ms', 'ratio'], rows)
  const targets = handlerNames.map((name) =>
    checkMaximum(`${name} / the libraries alone`, results[name].median / baselineMs, 1.5),
  )
  return { results, targets }
}
