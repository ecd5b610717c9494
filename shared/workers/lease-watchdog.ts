// Keeps a runner's lease while a step blocks the event loop, up to that step's timeout. One thread serves the process.
import { Worker } from 'node:worker_threads'
import { getCurrentCall, type UserCall } from '../execution/isolation.ts'
import type { Log } from '../model/log.ts'
import type { Lease } from '../redis/scripts/lease.ts'
import { type Blocker, runWatchdogThread, type WatchdogMessage } from './lease-watchdog-thread.ts'

const probeName = 'txyard.identifyBlocker'
const watchdogs = new Map<string, LeaseWatchdog>()
let thread: Worker | undefined

function startThread(log: Log): Worker {
  Object.assign(globalThis, { [Symbol.for(probeName)]: (runner: string) => watchdogs.get(runner)?.identifyBlocker() })
  // An empty environment keeps NODE_OPTIONS from loading the app's instrumentation into the thread.
  const options = { eval: true, execArgv: [], env: {} }
  const worker = new Worker(`(${runWatchdogThread.toString()})('${probeName}')`, options)
  worker.on('error', (error) => {
    thread = undefined
    log.error('The lease watchdog failed; a step that blocks the event loop may lose its lease', { error })
  })
  worker.unref()
  return worker
}

export class LeaseWatchdog {
  /** The latest step that was found blocking the event loop, and when, by `Date.now()`. */
  lastBlock: { stepType: string; time: number } | undefined
  readonly #lease: Lease
  readonly #leaseMs: number
  readonly #renewedAt = new Float64Array(new SharedArrayBuffer(Float64Array.BYTES_PER_ELEMENT))
  #lastCall: UserCall | undefined
  #callCount = 0

  /** The lease must have been claimed, so that its connection knows the shard's address. */
  constructor(lease: Lease, leaseMs: number, longestTimeoutMs: number, log: Log) {
    const { runner } = lease
    this.#lease = lease
    this.#leaseMs = leaseMs
    this.recordRenewal()
    watchdogs.set(runner, this)
    thread ??= startThread(log)
    const renewal = lease.encodeRenewal(leaseMs, '')
    this.#post({ type: 'watch', lease: { runner, leaseMs, renewedAt: this.#renewedAt, longestTimeoutMs, renewal } })
  }

  recordRenewal(): void {
    this.#renewedAt[0] = Date.now()
  }

  /** Runs in the middle of the code that it identifies, and so in that code's async context. */
  identifyBlocker(): Blocker | undefined {
    const call = getCurrentCall()
    if (!call?.stepType) return undefined
    const { stepType, timeoutMs } = call
    if (call !== this.#lastCall) this.#callCount++
    this.#lastCall = call
    this.lastBlock = { stepType, time: Date.now() }
    const cause = `the step ${JSON.stringify(stepType)}, whose timeout is ${timeoutMs} ms, blocked the event loop`
    return { callId: this.#callCount, timeoutMs, renewal: this.#lease.encodeRenewal(this.#leaseMs, cause) }
  }

  stop(): void {
    const { runner } = this.#lease
    watchdogs.delete(runner)
    this.#post({ type: 'unwatch', runner })
  }

  #post(message: WatchdogMessage): void {
    thread?.postMessage(message, [])
  }
}
