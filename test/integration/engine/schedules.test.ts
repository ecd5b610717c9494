import { expect, test } from 'vitest'
import { defineApp, defineSchedule } from '../../../shared/index.ts'
import { readPendingWork } from '../../../shared/operations/clock.ts'
import { awaitGo, createPipeline, createStep, startTestEngine } from '../../support/engine.ts'
import { createTestRedisOptions, waitUntil } from '../../support/servers.ts'

const hourMs = 3_600_000
const echo = createPipeline('echo', [createStep('pass', (s) => s.succeeded())])
const wait = createPipeline('wait', [awaitGo])
/** Half an hour from now, so that no test begins at a scheduled time. */
const cron = `${(new Date().getUTCMinutes() + 30) % 60} * * * *`

function createDefinition(options) {
  const data = ({ scheduledTime }) => ({ scheduledTime })
  const schedule = defineSchedule({
    name: 'hourly',
    cron,
    timeZone: 'UTC',
    pipeline: echo,
    owner: 'acme',
    data,
    ...options,
  })
  return { pipelines: [echo, wait], schedules: [schedule] }
}

async function startSchedule(options = {}) {
  const client = await startTestEngine(createDefinition(options), { redis: { ...createTestRedisOptions(), shards: 4 } })
  const waitUntilIdle = () => waitUntil('the engine is idle', async () => !(await readPendingWork(client.engine)).busy)
  await waitUntilIdle()
  return {
    client,
    /** Moves the clock in one jump, as after an outage, and lists the transactions, oldest first. */
    async advance(duration) {
      await client.advanceClock(duration)
      await waitUntilIdle()
      return (await client.list({ limit: 200 })).transactions.toReversed()
    },
  }
}

test('each time starts once, with its time in the externalId and the data, across deploys', async () => {
  const { client, advance } = await startSchedule()
  const { nextTime } = (await client.stats()).schedules[0]
  await advance('1h')
  await client.deploy(createDefinition())
  const transactions = await advance('1h')
  expect(transactions.map(({ metadata, data }) => [metadata.externalId, data.scheduledTime])).toEqual(
    [nextTime, nextTime + hourMs].map((time) => [`schedule:hourly:${new Date(time).toISOString()}`, time]),
  )
})

test('missed times start late within catchUpWindow, and older ones are logged and counted', async () => {
  const { client, advance } = await startSchedule({ catchUpWindow: '3h' })
  const transactions = await advance('150h')
  expect(transactions).toHaveLength(3)
  expect((await client.stats()).schedules).toMatchObject([
    { name: 'hourly', skippedCount: 147, lastTxId: transactions[2].metadata.txId },
  ])
  expect(client.logs.filter(({ message }) => message === 'A scheduled time was skipped')).toHaveLength(147)
})

test.each([
  [undefined, ['sleeping', 'queued', 'queued']],
  ['skip', ['sleeping']],
  ['allow', ['sleeping', 'sleeping', 'sleeping']],
])('with overlap %s, three times are %j', async (overlap, expected) => {
  const { client, advance } = await startSchedule({ pipeline: wait, overlap })
  const transactions = await advance('3h')
  expect(transactions.map(({ metadata }) => metadata.status)).toEqual(expected)
  await client.setSwitch(transactions[0].metadata.txId, 'go', 1)
  await client.waitForFinalStatus(transactions[0].metadata.txId)
  expect((await advance('1h'))[1].metadata.status).toBe('sleeping')
})

test('a time whose data throws is tried again', async () => {
  let callCount = 0
  const { client, advance } = await startSchedule({
    data: () => (callCount++ === 0 ? Promise.reject(new Error('Down')) : {}),
  })
  expect(await advance('45m')).toHaveLength(0)
  await client.deploy(createDefinition({ data: {} }))
  expect(await advance('1m')).toHaveLength(1)
})

test('a changed expression starts no time from before its deploy, and a removed schedule stops', async () => {
  const { client, advance } = await startSchedule()
  await advance('20m')
  await client.deploy(createDefinition({ cron: '* * * * *' }))
  expect((await advance(0)).length).toBeLessThanOrEqual(1)
  await client.deploy({ pipelines: [echo] })
  expect((await advance('2h')).length).toBeLessThanOrEqual(1)
  expect((await client.stats()).schedules).toEqual([])
})

test.each([
  [{ cron: '61 * * * *' }, /minute/],
  [{ cron: '0 0 30 2 *' }, /future time/],
  [{ cron: '* * * * * *' }, /5 parts/],
  [{ timeZone: 'Europe/Berln' }, /Europe\/Berln/],
  [{ timeZone: undefined }, /timeZone is required/],
  [{ pipeline: 'missing' }, /"missing"/],
])('the options %j are refused', (options, message) => {
  expect(() => defineApp(createDefinition(options))).toThrow(message)
})
