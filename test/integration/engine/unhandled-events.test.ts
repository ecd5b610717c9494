import pg from 'pg'
import { expect, onTestFinished, test } from 'vitest'
import { getTables } from '../../../shared/postgres/tables.ts'
import { startEventEngine } from '../../support/provider-events.ts'
import { getTestDatabaseUrl, waitUntil } from '../../support/servers.ts'

const getValues = ({ events }) => events.map(({ value }) => value)

test('the listing is newest first, with filters and pages, with or without onUnhandled', async () => {
  const { client, sendEvent, startSleeper, finishSleeper, waitForReports } = await startEventEngine()
  const txId = await startSleeper()
  await finishSleeper(txId)
  for (const [value, [target, webhook]] of [
    [txId, 'psp'],
    ['unknown', 'bank'],
    [txId, 'bank'],
  ].entries()) {
    await sendEvent({ txId: target, value }, webhook)
    await waitForReports()
  }
  const firstPage = await client.listUnhandledEvents({ limit: 2 })
  expect(getValues(firstPage)).toEqual([2, 1])
  expect(await client.listUnhandledEvents({ limit: 1, cursor: firstPage.cursor })).toMatchObject({
    events: [{ value: 0, webhook: 'psp', reason: 'finished', txId }],
    cursor: null,
  })
  expect(getValues(await client.listUnhandledEvents({ webhook: 'bank' }))).toEqual([2, 1])
  expect(getValues(await client.listUnhandledEvents({ webhook: 'bank', reason: 'notFound' }))).toEqual([1])
  for (const filter of [{ reason: 'lost' }, { cursor: 'x' }, { owner: 'acme' }]) {
    await expect(client.listUnhandledEvents(filter)).rejects.toMatchObject({ code: 'invalid_request' })
  }
})

test('a page of large events is limited in bytes', async () => {
  const { client, sendEvent, waitForReports } = await startEventEngine()
  for (let index = 0; index < 6; index++) await sendEvent({ txId: 'unknown', value: 'x'.repeat(250_000) })
  await waitForReports()
  const { events, cursor } = await client.listUnhandledEvents()
  expect(events).toHaveLength(4)
  expect((await client.listUnhandledEvents({ cursor })).events).toHaveLength(2)
})

test('an event is listed and counted before a throwing hook succeeds', async () => {
  const observations = []
  const { client, sendEvent, waitForReports } = await startEventEngine({
    async onUnhandled() {
      observations.push({
        values: getValues(await client.listUnhandledEvents()),
        unhandledCount: (await client.stats()).events.unhandled,
      })
      if (observations.length === 1) throw new Error('The ledger is unavailable')
    },
  })
  await sendEvent({ reference: 'r', value: 'paid' })
  await client.advanceClock('24h')
  expect(await waitForReports()).toEqual(['paid notFound', 'paid notFound'])
  const expected = { values: ['paid'], unhandledCount: 1 }
  expect(observations).toEqual([expected, expected])
})

test.for([
  ['fails', 'ALTER TABLE $table ADD CONSTRAINT fault CHECK (false)', 'ALTER TABLE $table DROP CONSTRAINT fault'],
  ['blocks', 'BEGIN; LOCK TABLE $table', 'COMMIT'],
])('while the insert %s the hook is called once, and the event is listed afterwards', async ([, inject, repair]) => {
  const { client, hookCalls, sendEvent, waitForReports } = await startEventEngine()
  expect((await client.listUnhandledEvents()).events).toEqual([])
  const postgres = new pg.Client(await getTestDatabaseUrl())
  await postgres.connect()
  onTestFinished(() => postgres.end())
  const execute = (sql) => postgres.query(sql.replace('$table', getTables(client.redis.namespace).unhandledEvents))
  await execute(inject)
  await sendEvent({ txId: 'unknown', value: 'paid' })
  await waitUntil('the hook is called', () => hookCalls.length === 1)
  await execute(repair)
  expect(await waitForReports()).toEqual(['paid notFound'])
  expect(getValues(await client.listUnhandledEvents())).toEqual(['paid'])
})

test('a repeat of an event that has no transaction is reported once', async () => {
  const { client, sendEvent, waitForReports } = await startEventEngine()
  for (const eventId of ['e1', 'e1', 'e2']) await sendEvent({ reference: 'r', value: eventId, eventId })
  await client.advanceClock('24h')
  expect(await waitForReports()).toEqual(['e1 notFound', 'e2 notFound'])
  expect((await client.listUnhandledEvents()).events).toHaveLength(2)
})

test('the event of a webhook that a deploy removed is listed', async () => {
  const { client, definition, sendEvent, startSleeper, finishSleeper, waitForReports } = await startEventEngine()
  const txId = await startSleeper()
  await sendEvent({ txId, value: 'paid' })
  await client.deploy({ ...definition, webhooks: [] })
  await finishSleeper(txId)
  await waitForReports()
  expect((await client.listUnhandledEvents()).events).toMatchObject([{ webhook: 'psp', reason: 'unread', txId }])
})

test('retention deletes only the events that are older', async () => {
  const { client, sendEvent, waitForReports } = await startEventEngine({ settings: { retention: '30d' } })
  for (const value of ['old', 'recent']) {
    await sendEvent({ txId: 'unknown', value })
    await waitForReports()
    await client.advanceClock('20d')
  }
  await waitUntil('retention', async () => (await client.listUnhandledEvents()).events.length < 2)
  expect(getValues(await client.listUnhandledEvents())).toEqual(['recent'])
})
