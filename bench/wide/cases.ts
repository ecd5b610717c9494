import assert from 'node:assert/strict'
import { runConcurrently, waitUntil } from '../harness/load.ts'
import { formatValue, printLine } from '../harness/report.ts'
import { readDataBytes } from '../harness/servers.ts'
import type { Benchmark } from '../harness/types.ts'
import { advanceClockTo, getEngineTime } from '../systems/txyard/internals/engine.ts'
import { assertOrderEquals, type Order, type TimerOrder } from '../workload.ts'
import {
  createNextOrder,
  defineWideCase,
  limitLoad,
  runThreeSteps,
  type TransportName,
  waitUntilSucceeded,
} from './fixture.ts'
import { flowCases } from './flows.ts'
import { listingCase } from './listing.ts'
import { webhooksCase } from './webhooks.ts'

const deepSleepOptions = { settings: { deepSleepAfter: '250ms' } }
const hourMs = 3_600_000

const payloadsCase = defineWideCase('three steps, until archived and evicted', async (startFixture) => {
  await using scope = new AsyncDisposableStack()
  const fixture = await startFixture(scope)
  for (const { label, bytes, unscaledCount } of [
    { label: '1 KB', bytes: 1000, unscaledCount: 5000 },
    { label: '100 KB', bytes: 100_000, unscaledCount: 500 },
    { label: '1 MiB', bytes: 2 ** 20, unscaledCount: 128 },
  ]) {
    for (const transport of fixture.selectTransports('connect', 'http', 'cli')) {
      const [count, inFlight] = limitLoad(transport, fixture.scaleCount(unscaledCount), 128)
      await fixture.measureTask(label, transport, count, async (client) => {
        await runConcurrently(count, inFlight, () => runThreeSteps(client, bytes))
        await fixture.drainBacklog(await fixture.countSucceeded())
      })
    }
  }
})

const stepsCase = defineWideCase('an item is a step', async (startFixture) => {
  await using scope = new AsyncDisposableStack()
  const fixture = await startFixture(scope)
  for (const stepCount of [10, 100, 1000]) {
    for (const transport of fixture.selectTransports('connect', 'http', 'cli')) {
      const [count, inFlight] = limitLoad(transport, fixture.scaleCount(32), 32)
      await fixture.measureTask(`${stepCount} steps`, transport, count * stepCount, (client) =>
        runConcurrently(count, inFlight, async () => {
          const order = createNextOrder()
          const output = await client.runTransaction(`count-${stepCount}`, order)
          assertOrderEquals(output, { ...order, amount: order.amount + stepCount })
        }),
      )
    }
  }
})

function defineTimersCase({ isDeepSleep }: { isDeepSleep: boolean }): Benchmark {
  const title = "from advancing the engine's clock to the due time until all have finished"
  return defineWideCase(title, async (startFixture) => {
    await using scope = new AsyncDisposableStack()
    const fixture = await startFixture(scope, isDeepSleep ? deepSleepOptions : { settings: { deepSleepAfter: '10d' } })
    for (const count of [10_000, 100_000].map(fixture.scaleCount)) {
      const at = getEngineTime(fixture.engine) + hourMs
      await runConcurrently(count, 512, () => {
        const order: TimerOrder = { ...createNextOrder(), at }
        return fixture.clients.connect.submitTransaction('timer', order)
      })
      await fixture.waitUntilIdle()
      if (isDeepSleep) await fixture.waitUntilArchived('sleeping', count)
      // Advancing the clock would expire the lease of a runner that is still lingering.
      await waitUntil('the runners have exited', () => fixture.lambda.meter.countInFlight('step-runner') === 0)
      const expectedCount = (await fixture.countSucceeded()) + count
      await fixture.measureTask(`${count} timers`, 'connect', count, async () => {
        await advanceClockTo(fixture.engine, at)
        fixture.lambda.triggerSweep()
        await waitUntilSucceeded(fixture, expectedCount, { timeoutSeconds: 300 })
      })
      await fixture.drainBacklog(expectedCount)
    }
  })
}

const sleepersCase = defineWideCase(
  'from the first start until all are archived, then new work',
  async (startFixture) => {
    await using scope = new AsyncDisposableStack()
    const fixture = await startFixture(scope, deepSleepOptions)
    const initialBytes = await readDataBytes(fixture.redis)
    let sleeperCount = 0
    for (const totalCount of [100_000, 1_000_000].map(fixture.scaleCount)) {
      await fixture.measureTask(
        `up to ${totalCount} sleepers`,
        'connect',
        totalCount - sleeperCount,
        async (client) => {
          // Batches bound the backlog of the runners and the archiver.
          while (sleeperCount < totalCount) {
            const batchSize = Math.min(50_000, totalCount - sleeperCount)
            await runConcurrently(batchSize, 512, () => client.submitTransaction('sleeper', createNextOrder()))
            sleeperCount += batchSize
            await fixture.waitUntilArchived('sleeping', sleeperCount)
          }
        },
      )
      const addedBytes = (await readDataBytes(fixture.redis)) - initialBytes
      printLine(`  ${formatValue(addedBytes / totalCount)} bytes of Redis per sleeper`)
      const count = fixture.scaleCount(5000)
      await fixture.measureTask('three steps with those sleepers', 'connect', count, (client) =>
        runConcurrently(count, 256, () => runThreeSteps(client)),
      )
      await fixture.measureTask('a page of sleepers', 'connect', 1, async (client) => {
        const { transactions } = await client.listTransactions({ status: 'sleeping' })
        assert.equal(transactions.length, Math.min(50, totalCount))
      })
    }
  },
)

const ownersCase = defineWideCase('three steps, started as fast as they are accepted', async (startFixture) => {
  await using scope = new AsyncDisposableStack()
  const fixture = await startFixture(scope)
  const count = fixture.scaleCount(10_000)
  for (const ownerCount of [1, 1000, 10_000]) {
    for (const transport of fixture.selectTransports('connect', 'http')) {
      await fixture.measureTask(`${ownerCount} owners`, transport, count, async (client) => {
        const expectedCount = (await fixture.countSucceeded()) + count
        await runConcurrently(count, transport === 'http' ? 256 : count, (index) =>
          client.startTransaction({ transactionType: 'steps', data: createNextOrder() }, `owner-${index % ownerCount}`),
        )
        await waitUntilSucceeded(fixture, expectedCount, { intervalMs: 20 })
      })
    }
  }
})

const fanOutCase = defineWideCase('one parent; an item is a child of one step', async (startFixture) => {
  await using scope = new AsyncDisposableStack()
  const fixture = await startFixture(scope)
  for (const itemCount of [1000, 10_000].map(fixture.scaleCount)) {
    for (const transport of fixture.selectTransports('connect', 'http', 'cli')) {
      await fixture.measureTask(`${itemCount} items`, transport, itemCount, async (client) => {
        const order = { ...createNextOrder(), items: Array.from({ length: itemCount }, (_, amount) => ({ amount })) }
        const { results } = (await client.runTransaction('fan-out', order)) as { results: { status: string }[] }
        assert.equal(results.filter(({ status }) => status === 'success').length, itemCount)
      })
    }
  }
})

const deepWakesCase = defineWideCase(
  'from setting the switch of an archived sleeper to its result',
  async (startFixture) => {
    await using scope = new AsyncDisposableStack()
    const fixture = await startFixture(scope, deepSleepOptions)
    async function measureWakes(
      label: string,
      transport: TransportName,
      count: number,
      inFlight: number,
    ): Promise<void> {
      const sleepers: { order: Order; txId: string }[] = []
      await runConcurrently(count, 512, async () => {
        const order = createNextOrder()
        const { metadata } = await fixture.clients.connect.submitTransaction('sleeper', order)
        sleepers.push({ order, txId: metadata.txId })
      })
      await fixture.waitUntilArchived('sleeping', count)
      await fixture.measureTask(label, transport, count, (client) =>
        runConcurrently(count, inFlight, async (index) => {
          const { order, txId } = sleepers[index]!
          await client.wakeTransaction(txId, index)
          assertOrderEquals(await client.waitForOutput(txId), { ...order, amount: index })
        }),
      )
    }
    for (const transport of fixture.selectTransports('connect', 'http', 'cli')) {
      await measureWakes('one at a time', transport, ...limitLoad(transport, 20, 1))
    }
    for (const count of [1000, 10_000].map(fixture.scaleCount)) {
      for (const transport of fixture.selectTransports('connect', 'http')) {
        await measureWakes(`${count} sleepers`, transport, count, 256)
      }
    }
  },
)

const shardsCase = defineWideCase(
  'three steps, 256 in flight, one Redis and a runner per shard',
  async (startFixture) => {
    for (const shardCount of [1, 4, 16]) {
      await using scope = new AsyncDisposableStack()
      const fixture = await startFixture(scope, { shards: shardCount, runners: 1 })
      const count = fixture.scaleCount(10_000)
      for (const transport of fixture.selectTransports('connect', 'http')) {
        await fixture.measureTask(`${shardCount} shards`, transport, count, (client) =>
          runConcurrently(count, 256, () => runThreeSteps(client)),
        )
      }
    }
  },
)

export const wideCases: Record<string, Benchmark> = {
  payloads: payloadsCase,
  steps: stepsCase,
  timers: defineTimersCase({ isDeepSleep: false }),
  'deep-timers': defineTimersCase({ isDeepSleep: true }),
  owners: ownersCase,
  'fan-out': fanOutCase,
  webhooks: webhooksCase,
  'deep-wakes': deepWakesCase,
  listing: listingCase,
  shards: shardsCase,
  sleepers: sleepersCase,
  ...flowCases,
}
