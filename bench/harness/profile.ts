import { mkdirSync, readFileSync } from 'node:fs'
import type { Profiler } from 'node:inspector'
import { basename, join } from 'node:path'
import type { ScriptLog } from '../systems/txyard/script-log.ts'
import type { Processes } from './processes.ts'
import { printTable } from './report.ts'
import { sumValues } from './statistics.ts'

const outputDirectory = join(import.meta.dirname, '../profiles')

/** Prints the 15 functions with the most self time, unless the process used 100 ms or less. */
function printTopFunctions(path: string): void {
  const { nodes, samples, timeDeltas } = JSON.parse(readFileSync(path, 'utf8')) as Required<Profiler.Profile>
  const frames = new Map(nodes.map(({ id, callFrame }) => [id, callFrame]))
  const selfMsByFunction = new Map<string, number>()
  for (const [index, id] of samples.entries()) {
    const { functionName, url, lineNumber } = frames.get(id)!
    // `dispatch` is the profiler starting and stopping.
    if (!url && ['(idle)', 'dispatch'].includes(functionName)) continue
    const name = `${functionName || '(anonymous)'} ${url && `${basename(url)}:${lineNumber + 1}`}`
    selfMsByFunction.set(name, (selfMsByFunction.get(name) ?? 0) + timeDeltas[index]! / 1000)
  }
  const totalMs = sumValues([...selfMsByFunction.values()])
  const topFunctions = [...selfMsByFunction].toSorted((a, b) => b[1] - a[1]).slice(0, 15)
  const rows = topFunctions.map(([name, selfMs]) => [selfMs, (100 * selfMs) / totalMs, name])
  if (totalMs > 100) printTable(`bench/profiles/${basename(path)}`, ['self ms', '%', 'function'], rows)
}

/** Profiles the Node processes and the Lua scripts of a txyard stack while `task` runs. */
export async function runWithProfiling<Result>(
  name: string,
  processes: Processes,
  scriptLog: ScriptLog,
  task: () => Promise<Result>,
): Promise<Result> {
  const children = processes.nodeProcesses.filter(({ role }) => role !== 'proxy')
  mkdirSync(outputDirectory, { recursive: true })
  await Promise.all([scriptLog.startRecording(20), ...children.map((child) => child.callMethod('startProfile'))])
  const result = await task()
  for (const [index, child] of children.entries()) {
    const path = join(outputDirectory, `${name.replaceAll(/\W+/g, '-')}-${child.role}-${index}.cpuprofile`)
    await child.callMethod('saveProfile', path)
    printTopFunctions(path)
  }
  const scripts = await scriptLog.readTotals()
  const rows = scripts.map(({ script, callCount, totalMs, longestMs }) => [script, callCount, totalMs, longestMs])
  printTable(`${name}: script calls of 20 µs or more`, ['script', 'calls', 'ms', 'longest ms'], rows)
  return result
}
