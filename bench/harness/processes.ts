import { type ChildProcess, fork } from 'node:child_process'
import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { stopChild } from '../../cli/servers/child.ts'
import { type CallResponse, type Methods, type ProfilerMethods, readyId } from './ipc.ts'
import { mapValues, sumValues } from './statistics.ts'

/** A Node process whose module passes `Served` to `serveMethods`. */
export interface NodeProcess<Served extends Methods> {
  role: string
  child: ChildProcess
  ready: Promise<unknown>
  callMethod<Name extends keyof Served & string>(
    method: Name,
    ...args: Parameters<Served[Name]>
  ): Promise<Awaited<ReturnType<Served[Name]>>>
}

interface ProcessStat {
  pid: number
  parentPid: number
  /** User and system time of the process and of its children that have exited. */
  ticks: number
}

/** Every system's Node processes get the heap of a Lambda function with 1,024 MB. */
const execArgv = ['--max-semi-space-size=51', '--max-old-space-size=922']
const microsecondsPerTick = 10_000

/** Returns an empty array if the process has exited. */
function readProcessStat(pid: string): ProcessStat[] {
  try {
    const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1)!.split(' ').map(Number)
    return [{ pid: Number(pid), parentPid: fields[1]!, ticks: sumValues(fields.slice(11, 15)) }]
  } catch {
    return []
  }
}

/** The processes of one system, each with a role such as `redis` or `runner`. */
export class Processes {
  readonly nodeProcesses: NodeProcess<ProfilerMethods>[] = []
  readonly #scope: AsyncDisposableStack
  readonly #pidsByRole: Record<string, number[]> = {}
  #isStopping = false

  constructor(scope: AsyncDisposableStack) {
    this.#scope = scope
  }

  addProcess(role: string, pid: number): void {
    this.#pidsByRole[role] = [...(this.#pidsByRole[role] ?? []), pid]
  }

  forkModule<Served extends Methods>(role: string, module: URL, env: NodeJS.ProcessEnv = {}): NodeProcess<Served> {
    if (this.#isStopping) throw new Error(`Cannot fork a ${role} process: the system is stopping`)
    // Deferred at each fork, so that all Node processes stop before any server that was started earlier.
    this.#scope.defer(() => this.#stopNodeProcesses())
    const child = fork(module, { execArgv, env: { ...process.env, ...env }, stdio: ['ignore', 2, 2, 'ipc'] })
    const pendingCalls = new Map<number, PromiseWithResolvers<unknown>>()
    let lastId = readyId

    function waitForResponse(id: number): Promise<unknown> {
      const call = Promise.withResolvers()
      pendingCalls.set(id, call)
      return call.promise
    }

    const ready = waitForResponse(readyId)
    child.on('message', (message) => {
      const { id, result, error } = message as CallResponse
      if (error) pendingCalls.get(id)?.reject(new Error(`${role}: ${error}`))
      else pendingCalls.get(id)?.resolve(result)
      pendingCalls.delete(id)
    })
    child.on('exit', (code, signal) => {
      if (this.#isStopping) return
      const error = new Error(`The ${role} process ${child.pid} exited with ${signal ?? code}`)
      for (const call of pendingCalls.values()) call.reject(error)
    })

    async function callMethod<Result>(method: string, ...args: unknown[]): Promise<Result> {
      await ready
      const id = ++lastId
      const response = waitForResponse(id)
      child.send({ id, method, args }, (error) => error && pendingCalls.get(id)?.reject(error))
      return response as Promise<Result>
    }

    const nodeProcess = { role, child, ready, callMethod }
    this.addProcess(role, child.pid!)
    this.nodeProcesses.push(nodeProcess)
    return nodeProcess
  }

  /** Returns cumulative CPU time by role, including child processes such as Postgres's backends. */
  readCpuMicroseconds(): Record<string, number> {
    const stats = readdirSync('/proc')
      .filter((name) => /^\d+$/.test(name))
      .flatMap(readProcessStat)
    return mapValues(this.#pidsByRole, (pids) => {
      const roleStats = stats.filter(({ pid, parentPid }) => pids.includes(pid) || pids.includes(parentPid))
      return sumValues(roleStats.map(({ ticks }) => ticks)) * microsecondsPerTick
    })
  }

  /** Returns the highest RSS of any process of `role` since the previous call. */
  readAndResetPeakRssMb(role: string): number {
    const peaks = this.#pidsByRole[role]!.map((pid) => {
      const kilobytes = Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1])
      writeFileSync(`/proc/${pid}/clear_refs`, '5')
      return kilobytes / 1024
    })
    return Math.max(...peaks)
  }

  async #stopNodeProcesses(): Promise<void> {
    this.#isStopping = true
    await Promise.all(this.nodeProcesses.map(({ child }) => stopChild(child, 'SIGKILL')))
  }
}
