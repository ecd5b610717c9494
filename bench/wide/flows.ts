// The wide cases of event queues, mutexes, resources, branches, loops, schedules and batch files.
import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { mkdtempDisposable, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { connect } from '../../dist/shared/index.js'
import { runConcurrently, waitUntil } from '../harness/load.ts'
import { formatValue, printLine } from '../harness/report.ts'
import type { Benchmark } from '../harness/types.ts'
import { advanceClockTo, getEngineTime } from '../systems/txyard/internals/engine.ts'
import type { Order } from '../workload.ts'
import { cliPath } from './cli-client.ts'
import { createNextOrder, defineWideCase, type Fixture, limitLoad, waitUntilSucceeded } from './fixture.ts'

const dayMs = 86_400_000
const waitOptions = { timeoutSeconds: 600 }
const printPeakRss = `data:text/javascript,process.on('exit', () => console.error('RSS', process.resourceUsage().maxRSS))`

function createAccountOrder(account?: string): Order & { account: string } {
  const order = createNextOrder()
  return { ...order, account: account ?? order.id }
}

/** Times `task` until `count` more transactions have succeeded. */
async function measureUntilSucceeded(
  fixture: Fixture,
  ...[label, transport, count, task]: Parameters<Fixture['measureTask']>
): Promise<void> {
  const expectedCount = (await fixture.countSucceeded()) + count
  await fixture.measureTask(label, transport, count, async (client) => {
    await task(client)
    await waitUntilSucceeded(fixture, expectedCount, waitOptions)
  })
}

const eventsCase = defineWideCase('events on one transaction, queued and then consumed', async (startFixture) => {
  await using scope = new AsyncDisposableStack()
  const fixture = await startFixture(scope)
  for (const size of [1000, 10_000]) {
    for (const transport of fixture.selectTransports('connect', 'http', 'cli')) {
      const [count, inFlight] = limitLoad(transport, size, 64)
      const order = { ...createNextOrder(), amount: count }
      const { txId } = (await fixture.clients.connect.submitTransaction('events', order)).metadata
      let value = 0
      await fixture.measureTask(`send ${count} events`, transport, count, (client) =>
        runConcurrently(count, inFlight, () => client.sendEvent(txId, ++value)),
      )
      await fixture.measureTask(`consume ${count} events`, transport, count, async (client) => {
        await client.wakeTransaction(txId, 1)
        assert.deepEqual(await client.waitForOutput(txId), { sum: (count * (count + 1)) / 2 })
      })
    }
  }
})

const mutexesCase = defineWideCase('one step under a mutex', async (startFixture) => {
  await using scope = new AsyncDisposableStack()
  const fixture = await startFixture(scope)
  for (const count of [10_000, 100_000].map(fixture.scaleCount)) {
    for (const transport of fixture.selectTransports('connect', 'http')) {
      await measureUntilSucceeded(fixture, `${count} keys`, transport, count, (client) =>
        runConcurrently(count, 256, () => client.submitTransaction('mutex', createAccountOrder())),
      )
    }
  }
})

const mutexWaitersCase = defineWideCase("from the holder's wake until all have finished", async (startFixture) => {
  await using scope = new AsyncDisposableStack()
  const fixture = await startFixture(scope)
  const client = fixture.clients.connect
  for (const count of [1000, 10_000].map(fixture.scaleCount)) {
    const { txId } = (await client.submitTransaction('mutex-holder', createAccountOrder('shared'))).metadata
    await runConcurrently(count - 1, 256, () => client.submitTransaction('mutex', createAccountOrder('shared')))
    await measureUntilSucceeded(fixture, `${count} waiters on one key`, 'connect', count, async () => {
      await client.wakeTransaction(txId, 1)
    })
  }
})

const resourcesCase = defineWideCase('from an unpause until all its waiters have finished', async (startFixture) => {
  await using scope = new AsyncDisposableStack()
  const fixture = await startFixture(scope)
  const operations = scope.adopt(connect({ env: fixture.clientOptions.env }), (each) => each.close())
  for (const count of [1000, 10_000].map(fixture.scaleCount)) {
    await operations.pause({ resource: 'provider' })
    await runConcurrently(count, 256, () => fixture.clients.connect.submitTransaction('resource', createNextOrder()))
    await measureUntilSucceeded(fixture, `${count} waiters`, 'connect', count, async () => {
      await operations.unpause({ resource: 'provider' })
    })
  }
})

const controlFlowCase = defineWideCase(
  'an item is a transaction of three branches, or an iteration',
  async (startFixture) => {
    await using scope = new AsyncDisposableStack()
    const fixture = await startFixture(scope)
    for (const transport of fixture.selectTransports('connect', 'http')) {
      for (const count of [500, 5000].map(fixture.scaleCount)) {
        await fixture.measureTask(`${count} with branches`, transport, count, (client) =>
          runConcurrently(count, 128, () => client.runTransaction('branches', createNextOrder())),
        )
      }
      for (const amount of [100, 1000]) {
        await fixture.measureTask(`${amount} iterations`, transport, amount, async (client) => {
          const output = await client.runTransaction('loop', { ...createNextOrder(), amount })
          assert.deepEqual(output, { amount: 0, hasMore: false })
        })
      }
    }
  },
)

const schedulesCase = defineWideCase('from the due time until all have finished', async (startFixture) => {
  for (const count of [100, 1000]) {
    await using scope = new AsyncDisposableStack()
    const fixture = await startFixture(scope, { env: { BENCH_SCHEDULE_COUNT: String(count) } })
    // Advancing the clock would expire the lease of a runner that is still lingering.
    await waitUntil('the runners have exited', () => fixture.lambda.meter.countInFlight('step-runner') === 0)
    await measureUntilSucceeded(fixture, `${count} schedules`, 'connect', count, async () => {
      await advanceClockTo(fixture.engine, getEngineTime(fixture.engine) + dayMs)
      fixture.lambda.triggerSweep()
    })
  }
})

function* generateRows(count: number): Generator<string> {
  for (let index = 0; index < count; index++) yield `${JSON.stringify(createNextOrder())}\n`
}

const batchFileCase = defineWideCase('`txyard start --batch`, until all have finished', async (startFixture) => {
  await using scope = new AsyncDisposableStack()
  const fixture = await startFixture(scope)
  const path = join(scope.use(await mkdtempDisposable(join(tmpdir(), 'txyard-batch-'))).path, 'rows.jsonl')
  const { url, keys } = fixture.clientOptions
  const args = ['--import', printPeakRss, cliPath, 'start', 'pass', '--batch', path, '--external-id-field', 'id']
  const env = { ...process.env, TXYARD_URL: url, TXYARD_API_KEY: keys.client }
  for (const count of [50_000, 500_000].map(fixture.scaleCount)) {
    await writeFile(path, generateRows(count))
    let peakKb = 0
    await measureUntilSucceeded(fixture, `${count} rows`, 'cli', count, async () => {
      const { stderr } = await promisify(execFile)(process.execPath, args, { env })
      peakKb = Number(/RSS (\d+)/.exec(stderr)![1])
    })
    printLine(`  the command's peak RSS is ${formatValue(peakKb / 1024)} MB`)
  }
})

export const flowCases: Record<string, Benchmark> = {
  events: eventsCase,
  mutexes: mutexesCase,
  'mutex-waiters': mutexWaitersCase,
  resources: resourcesCase,
  'control-flow': controlFlowCase,
  schedules: schedulesCase,
  'batch-file': batchFileCase,
}
