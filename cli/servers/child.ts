import { fork, spawn, type ChildProcess, type ForkOptions, type SpawnOptions } from 'node:child_process'
import { once } from 'node:events'
import type { Server, Socket } from 'node:net'
import type { Writable } from 'node:stream'
import getPort from 'get-port'
import { getModuleUrl } from '../package.ts'

export interface RunningServer {
  url: string
  port: number
  pid: number
  /** Resolves to the last 2,000 characters of the server's output when it exits, for any reason. */
  exited: Promise<string>
  stop(signal?: NodeJS.Signals): Promise<void>
  /** Allows this process to exit while the server runs. The server then exits too. */
  unref(): void
}

export interface ServerOptions {
  /** The data directory. */
  directory: string
  /** The preferred port. If it is in use, the server takes a free one. */
  port?: number | undefined
  /** The server inherits this socket, so `directory` stays locked until the server has exited. */
  lock?: Server | undefined
}

export function getLockDescriptors(lock: Server | undefined): number[] {
  // Node has no public API for the descriptor of a listening socket.
  return lock ? [(lock as unknown as { _handle: { fd: number } })._handle.fd] : []
}

/** Runs txyard's module `name` in a new process. */
export function forkModule(name: string, args: string[], options: ForkOptions): ChildProcess {
  return fork(getModuleUrl(name), args, { execArgv: [], ...options })
}

// The shell replaces itself with the program. A subshell sends SIGINT to the program if descriptor 3 closes before a
// line is written to it, which happens when this process is killed.
const watchdogScript = '(read -r _ <&3 || kill -INT $$) >/dev/null 2>&1 & exec "$@" 3<&-'

/**
 * Starts `command`, which exits when this process does, even after SIGKILL. It has its own process group, so Ctrl-C
 * does not reach it and its clients can stop first.
 */
export function spawnWithWatchdog(command: string[], options: SpawnOptions, lock?: Server): ChildProcess {
  const child = spawn('/bin/sh', ['-c', watchdogScript, 'sh', ...command], {
    ...options,
    detached: true,
    // Servers refuse to start under a locale that the machine lacks.
    env: { ...process.env, LC_ALL: 'C' },
    stdio: ['pipe', 'pipe', 'pipe', 'pipe', ...getLockDescriptors(lock)],
  })
  const watchdogPipe = (child.stdio[3] as Writable).on('error', () => {})
  child.once('exit', () => watchdogPipe.end('\n'))
  return child
}

export async function stopChild(child: ChildProcess, signal: NodeJS.Signals = 'SIGINT'): Promise<void> {
  if (child.exitCode !== null || child.signalCode !== null) return
  const timer = setTimeout(() => child.kill('SIGKILL'), 10_000)
  child.kill(signal)
  await once(child, 'exit')
  clearTimeout(timer)
}

/** Waits until the output of `child` matches `readyPattern`. Throws with that output if `child` exits first. */
export async function waitForServer(
  name: string,
  child: ChildProcess,
  readyPattern: RegExp,
): Promise<Omit<RunningServer, 'url' | 'port'>> {
  let output = ''
  const exited = new Promise<string>((resolve) => child.once('close', () => resolve(output.trim())))
  await new Promise<void>((resolve, reject) => {
    const appendOutput = (chunk: Buffer): void => {
      output += chunk.toString()
      if (readyPattern.test(output)) resolve()
      output = output.slice(-2000)
    }
    child.stdout?.on('data', appendOutput)
    child.stderr?.on('data', appendOutput)
    child.once('error', reject)
    void exited.then((text) => reject(new Error(`${name} did not start:\n${text}`)))
  })
  const unref = (): void => {
    child.unref()
    child.channel?.unref()
    // On a destroyed socket, each `unref` would add a listener that is never removed.
    for (const socket of child.stdio as (Socket | null)[]) if (socket && !socket.destroyed) socket.unref()
  }
  return { pid: child.pid!, exited, unref, stop: (signal) => stopChild(child, signal) }
}

/** Calls `start` with a free port, and retries if another process binds that port first. */
export async function startOnFreePort<Started>(
  preferredPort: number | undefined,
  start: (port: number) => Promise<Started>,
): Promise<Started> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await start(attempt === 1 && preferredPort ? preferredPort : await getPort({ host: '127.0.0.1' }))
    } catch (error) {
      if (attempt === 5 || !/address (already )?in use/i.test((error as Error).message)) throw error
    }
  }
}
