// The process that generates the load on one system and checks every output.
import { setTimeout as sleep } from 'node:timers/promises'
import {
  assertOrderEquals,
  assertThreeStepsApplied,
  createOrder,
  type Order,
  readClockMs,
  type TimerOrder,
  type WokenOrder,
} from '../workload.ts'
import { serveMethods } from './ipc.ts'
import { runConcurrently } from './load.ts'
import { startSleepListener } from './sleep-notifications.ts'
import { computePercentile } from './statistics.ts'
import type { Load, SystemName, WorkloadClient, WorkloadName } from './types.ts'

export interface WindowSummary {
  /** Transactions that finished in the window. */
  count: number
  seconds: number
  p50: number
  p99: number
  /** Switch writes that arrived before the sleep was stored. */
  earlySwitchCount: number
}

interface SampleWindow {
  startedAt: number
  samples: number[]
  earlySwitchCount: number
}

interface ClientModule {
  createClient(options: unknown): WorkloadClient | Promise<WorkloadClient>
}

export type CallerMethods = typeof methods

const drainTimeoutMs = 60_000
const sleepListener = await startSleepListener()
let client: WorkloadClient
let orderCount = 0
let isRunning = false
let loadPromise: Promise<unknown>
let sampleWindow = createWindow()

function createWindow(): SampleWindow {
  return { startedAt: readClockMs(), samples: [], earlySwitchCount: 0 }
}

function createNextOrder(bytes?: number): Order {
  return createOrder(`order-${String(++orderCount).padStart(10, '0')}`, bytes)
}

/** Resolves to the milliseconds from sending the switch to the step receiving its value. */
async function runSleepCycle(wakeDelayMs: number): Promise<number> {
  const order = createNextOrder()
  const value = order.amount + 1
  async function sendSwitch(address: string): Promise<number> {
    if (wakeDelayMs) await sleep(wakeDelayMs)
    const sentAt = readClockMs()
    if ((await client.wakeTransaction(address, value))?.woke === false) sampleWindow.earlySwitchCount++
    return sentAt
  }
  const [sentAt, output] = await Promise.all([
    sleepListener.waitForAddress(order.id).then(sendSwitch),
    client.runTransaction('wait', order),
  ])
  assertOrderEquals(output, { ...order, amount: value })
  return (output as WokenOrder).wokeAt - sentAt
}

/** Each runs one transaction, and resolves to the milliseconds that its row reports. */
const workloads: Record<WorkloadName, () => Promise<number>> = {
  async steps() {
    const order = createNextOrder()
    const startedAt = readClockMs()
    assertThreeStepsApplied(await client.runTransaction('steps', order), order)
    return readClockMs() - startedAt
  },
  cycle: () => runSleepCycle(0),
  wake: () => runSleepCycle(10),
  async timer() {
    const order: TimerOrder = { ...createNextOrder(), at: Date.now() + 100 + Math.floor(Math.random() * 900) }
    const { lateMs } = (await client.runTransaction('timer', order)) as { lateMs: number }
    if (!(lateMs >= 0)) throw new Error(`The timer of ${order.id} fired ${-lateMs} ms early`)
    return lateMs
  },
  async submit() {
    const startedAt = readClockMs()
    await client.submitTransaction!('steps', createNextOrder())
    return readClockMs() - startedAt
  },
}

async function recordSample(workload: WorkloadName): Promise<void> {
  const durationMs = await workloads[workload]()
  sampleWindow.samples.push(durationMs)
}

async function runClosedLoop(workload: WorkloadName): Promise<void> {
  while (isRunning) await recordSample(workload)
}

/** Starts `perSecond` transactions a second, whether or not earlier ones have finished. */
async function runOpenLoop(workload: WorkloadName, perSecond: number): Promise<void> {
  const startedAt = readClockMs()
  const transactions: Promise<void>[] = []
  while (isRunning) {
    while (transactions.length < ((readClockMs() - startedAt) * perSecond) / 1000) {
      const transaction = recordSample(workload)
      transaction.catch(() => (isRunning = false))
      transactions.push(transaction)
    }
    await sleep(1)
  }
  await Promise.all(transactions)
}

const methods = {
  getSleepListenerPort: (): number => sleepListener.port,

  async connectClient(system: SystemName, clientOptions: unknown): Promise<void> {
    const clientModule = (await import(`../systems/${system}/client.ts`)) as ClientModule
    client = await clientModule.createClient(clientOptions)
  },

  startLoad(load: Load): void {
    isRunning = true
    loadPromise =
      'perSecond' in load
        ? runOpenLoop(load.workload, load.perSecond)
        : Promise.all(Array.from({ length: load.inFlight }, () => runClosedLoop(load.workload)))
    loadPromise.catch(() => (isRunning = false))
  },

  /** Starts a new window, and summarizes the previous one. */
  rotateWindow(): WindowSummary {
    const { startedAt, samples, earlySwitchCount } = sampleWindow
    sampleWindow = createWindow()
    return {
      count: samples.length,
      seconds: (sampleWindow.startedAt - startedAt) / 1000,
      p50: computePercentile(samples, 0.5),
      p99: computePercentile(samples, 0.99),
      earlySwitchCount,
    }
  },

  /** Resolves to the number of transactions started by this process. Rejects if any failed or had an incorrect output. */
  async stopLoad(): Promise<number> {
    isRunning = false
    const timeout = sleep(drainTimeoutMs).then(() => {
      throw new Error(`Transactions were still in flight ${drainTimeoutMs} ms after the load stopped`)
    })
    await Promise.race([loadPromise, timeout])
    return orderCount
  },

  addSleepers: (count: number, bytes: number): Promise<void> =>
    runConcurrently(count, 256, () => client.submitTransaction!('sleeper', createNextOrder(bytes))),
}

serveMethods(methods)
