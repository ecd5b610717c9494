import { type ChildProcess, spawn } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import type { Duplex } from 'node:stream'
import { maxLambdaPayloadBytes } from '../../../cli/aws/http.ts'

export interface FunctionConfig {
  name: string
  directory: string
  timeoutMs: number
  memoryMb: number
  environment: Record<string, string>
}

export function createLambdaError(name: string, message: string) {
  return Object.assign(new Error(message), { name })
}

const liveProcesses = new Set<ChildProcess>()
// A suspended process cannot detect that its parent has exited.
process.on('exit', () => liveProcesses.forEach((child) => child.kill('SIGKILL')))

/** A process that handles one event at a time, is suspended between events, and is killed at its timeout. */
export class Instance {
  readonly config: FunctionConfig
  readonly pid: number
  readonly exited: Promise<void>
  readonly #child: ChildProcess
  readonly #channel: Duplex
  #completeInvocation: ((outcome: { result?: unknown; error?: { name: string; message: string } }) => void) | undefined

  constructor(config: FunctionConfig, onLine: (line: string) => void) {
    this.config = config
    // The flags with which Lambda starts Node.
    const flags = [
      `--max-old-space-size=${Math.floor(config.memoryMb * 0.9)}`,
      '--no-experimental-require-module',
      '--no-experimental-detect-module',
    ]
    const child = spawn(process.execPath, [...flags, join(import.meta.dirname, 'runtime.mjs')], {
      cwd: config.directory,
      env: config.environment,
      stdio: ['ignore', 'pipe', 'pipe', 'pipe'],
    })
    this.#child = child
    this.pid = child.pid!
    liveProcesses.add(child)
    for (const output of [child.stdout!, child.stderr!]) createInterface(output).on('line', onLine)
    this.#channel = child.stdio[3] as Duplex
    createInterface(this.#channel)
      .on('error', () => {})
      .on('line', (line) => {
        if (!line.endsWith('}') || !this.alive) return
        this.suspend()
        const tooLarge = {
          name: 'Function.ResponseSizeTooLarge',
          message: `${config.name} returned a response over 6 MB`,
        }
        this.#completeInvocation?.(
          Buffer.byteLength(line) > maxLambdaPayloadBytes ? { error: tooLarge } : JSON.parse(line),
        )
      })
    const exit = Promise.withResolvers<void>()
    this.exited = exit.promise
    child.once('exit', (code, signal) => {
      liveProcesses.delete(child)
      const message = `${config.name} exited: ${signal ?? code}`
      this.#completeInvocation?.({ error: { name: 'Runtime.ExitError', message } })
      exit.resolve()
    })
  }

  get alive() {
    return liveProcesses.has(this.#child)
  }

  get busy() {
    return this.#completeInvocation !== undefined
  }

  invoke(event: unknown): Promise<unknown> {
    const { name, timeoutMs } = this.config
    const { promise, resolve, reject } = Promise.withResolvers<unknown>()
    const timer = setTimeout(() => {
      this.kill()
      this.#completeInvocation?.({
        error: { name: 'Sandbox.Timedout', message: `${name} timed out after ${timeoutMs} ms` },
      })
    }, timeoutMs)
    this.#completeInvocation = ({ result, error }) => {
      clearTimeout(timer)
      this.#completeInvocation = undefined
      if (error) reject(createLambdaError(error.name, error.message))
      else resolve(result)
    }
    this.resume()
    this.#channel.write(`${JSON.stringify({ event, awsRequestId: randomUUID(), deadline: Date.now() + timeoutMs })}\n`)
    return promise
  }

  /** Suspends the process. During an invocation this injects a fault, because the timeout keeps running. */
  suspend() {
    this.#child.kill('SIGSTOP')
  }

  resume() {
    this.#child.kill('SIGCONT')
  }

  kill() {
    liveProcesses.delete(this.#child)
    this.#child.kill('SIGKILL')
  }
}
