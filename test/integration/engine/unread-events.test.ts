import { expect, test } from 'vitest'
import { runMaintenanceTask } from '../../../shared/redis/scripts/workers.ts'
import { awaitGo, createBarrier, createPipeline, createStep } from '../../support/engine.ts'
import { startEventEngine } from '../../support/provider-events.ts'
import { createTestRedisOptions, waitUntil } from '../../support/servers.ts'

const decline = createStep('decline', (context) => context.failed('Declined'))
const setGo = (client, txId) => client.setSwitch(txId, 'go', true)

test.for([
  ['success', [awaitGo], setGo],
  ['failed', [awaitGo, decline], setGo],
  ['cancelled', [awaitGo], (client, txId) => client.cancel(txId)],
  ['aborted', [awaitGo], (client, txId) => client.abort(txId, 'Duplicate order')],
])('an event is unread when its transaction ends as %s', async ([status, steps, end]) => {
  const { client, hookCalls, sendEvent, startSleeper, waitForReports } = await startEventEngine({
    pipelines: [createPipeline('order', steps)],
  })
  const txId = await startSleeper('order', {}, { externalId: 'INV-1' })
  const event = { owner: 'acme', externalId: 'INV-1', value: { paid: '\u0000é' }, eventId: 'e 1', version: 1.5 }
  await sendEvent(event)
  await end(client, txId)
  expect(await client.waitForFinalStatus(txId)).toBe(status)
  await sendEvent(event)
  await waitForReports()
  expect(hookCalls).toEqual([
    { ...event, switch: 'stage', webhook: 'psp', txId, reason: 'unread', receivedTime: expect.any(String) },
  ])
  expect((await client.listUnhandledEvents()).events).toMatchObject(hookCalls)
  expect((await client.stats()).events).toEqual({ held: 0, unhandled: 1, bufferUsage: 0 })
})

test('an event that arrives during a rollback is unread', async () => {
  const barrier = createBarrier()
  const reserve = createStep('reserve', (context) => context.succeeded(), { rollback: barrier.pass })
  const { client, sendEvent, waitForReports } = await startEventEngine({
    pipelines: [createPipeline('order', [reserve, decline])],
  })
  const txId = await client.startTransaction('order')
  await barrier.reached
  await sendEvent({ txId, value: 'paid' })
  barrier.open()
  expect(await client.waitForFinalStatus(txId)).toBe('failed')
  expect(await waitForReports()).toEqual(['paid unread'])
})

test("a child's event is unread, with the child's txId", async () => {
  const row = createPipeline('row', [awaitGo])
  const { client, hookCalls, sendEvent, finishSleeper, waitForReports } = await startEventEngine({
    pipelines: [
      createPipeline('batch', [{ stepType: 'util/parallel', pipeline: row, over: 'rows', onFailure: 'continue' }]),
    ],
  })
  const parent = await client.startTransaction('batch', { rows: [{}] })
  const child = await waitUntil('the child', async () => (await client.list({ parent })).transactions[0])
  const { txId } = child.metadata
  await sendEvent({ txId, value: 'paid' })
  await finishSleeper(txId)
  expect(await client.waitForFinalStatus(parent)).toBe('success')
  await waitForReports()
  expect(hookCalls).toMatchObject([{ txId, reason: 'unread' }])
})

test('an event that a step read is not reported, nor is an equal one after it', async () => {
  const { client, sendEvent, startSleeper, waitForReports } = await startEventEngine({
    pipelines: [createPipeline('order', [awaitGo, { stepType: 'util/wait', switch: 'done', equals: true }])],
  })
  const txId = await startSleeper('order')
  await sendEvent({ txId, switch: 'go', value: 'paid', eventId: 'e1' })
  await client.waitForState(txId, ({ retry }) => retry.wakeSwitch === 'done')
  await sendEvent({ txId, switch: 'go', value: 'paid', eventId: 'e2' })
  await sendEvent({ txId, switch: 'go', value: 'refunded', eventId: 'e3' })
  await sendEvent({ txId, switch: 'done', value: true })
  await client.result(txId)
  expect(await waitForReports()).toEqual(['refunded unread'])
})

// A write is [sender, value, version]. Its index is its eventId.
test.for([
  [
    'a provider event',
    [
      ['psp', 'a'],
      ['psp', 'b'],
    ],
    ['0 a overwritten', '1 b unread'],
  ],
  [
    'an API write',
    [
      ['psp', 'a'],
      ['api', 'b'],
    ],
    ['0 a overwritten'],
  ],
  [
    'an API deletion',
    [
      ['psp', 'a'],
      ['api', null],
    ],
    ['0 a overwritten'],
  ],
  [
    "a provider's deletion",
    [
      ['psp', 'a'],
      ['psp', null],
    ],
    ['0 a overwritten', '1 null unread'],
  ],
  [
    'an equal provider event',
    [
      ['psp', 'a'],
      ['psp', 'a'],
    ],
    ['1 a unread'],
  ],
  [
    'an equal API write',
    [
      ['psp', 'a'],
      ['api', 'a'],
    ],
    ['0 a unread'],
  ],
  [
    'a higher version',
    [
      ['psp', 'a', 9],
      ['psp', 'b', 10],
    ],
    ['1 b unread'],
  ],
  [
    'a higher version from the API',
    [
      ['psp', 'a', 1],
      ['api', 'b', 2],
    ],
    [],
  ],
  [
    'an equal version',
    [
      ['psp', 'a', 1],
      ['psp', 'b', 1],
    ],
    ['0 a overwritten', '1 b unread'],
  ],
  [
    'a lower version',
    [
      ['psp', 'a', 2],
      ['psp', 'b', 1],
    ],
    ['0 a unread'],
  ],
  [
    'a version, when it has none',
    [
      ['api', 'x', 1],
      ['psp', 'a'],
      ['psp', 'b', 2],
    ],
    ['1 a overwritten', '2 b unread'],
  ],
  [
    'nothing, when it equals an unread API write',
    [
      ['api', 'a'],
      ['psp', 'a'],
    ],
    ['1 a unread'],
  ],
])('an unread event is followed by %s', async ([, writes, expected]) => {
  const { client, hookCalls, sendEvent, startSleeper, finishSleeper, waitForReports } = await startEventEngine()
  const txId = await startSleeper()
  for (const [index, [sender, value, version]] of writes.entries()) {
    if (sender === 'api') await client.setSwitch(txId, 'stage', value, { version })
    else await sendEvent({ txId, value, version, eventId: String(index) })
  }
  await finishSleeper(txId)
  await waitForReports()
  expect(hookCalls.map(({ eventId, value, reason }) => `${eventId} ${value} ${reason}`).toSorted()).toEqual(expected)
})

test("a deep sleeper's events are tracked while it is archived", async () => {
  const { client, sendEvent, startSleeper, finishSleeper, waitForReports } = await startEventEngine({
    settings: { deepSleepAfter: 0 },
  })
  const txId = await startSleeper()
  await sendEvent({ txId, value: 'a' })
  await sendEvent({ txId, switch: 'other', value: 'b' })
  await client.waitUntilArchived(txId)
  await sendEvent({ txId, value: 'c' })
  await client.setSwitch(txId, 'other', null)
  expect((await client.state(txId)).location).toBe('archive')
  await finishSleeper(txId)
  expect(await waitForReports()).toEqual(['a overwritten', 'b overwritten', 'c unread'])
})

test('an event for a finished transaction is reported once, with its txId', async () => {
  const { hookCalls, sendEvent, startSleeper, finishSleeper, waitForReports } = await startEventEngine()
  const txId = await startSleeper('reference', { reference: 'r' })
  await finishSleeper(txId)
  for (const value of ['a', 'a', 'b']) await sendEvent({ reference: 'r', value, eventId: value })
  expect(await waitForReports()).toEqual(['a finished', 'b finished'])
  expect(hookCalls).toMatchObject([{ txId }, { txId }])
})

test('finishing reports a bounded batch, and the transaction stays in Redis until the rest is reported', async () => {
  let hasAllWorkers = false
  const { client, hookCalls, sendEvent, startSleeper, finishSleeper, waitForReports } = await startEventEngine({
    settings: { evictAfter: 0 },
    redis: { ...createTestRedisOptions(), shards: 1 },
    shouldInvoke: ({ pool }) => !['hooks', 'sweeper'].includes(pool) || hasAllWorkers,
  })
  const txId = await startSleeper()
  const names = Array.from({ length: 20 }, (_, index) => `s${index}`)
  await Promise.all(names.map((name) => sendEvent({ txId, switch: name, value: 'x'.repeat(250_000) })))
  await finishSleeper(txId)
  expect((await client.stats()).events.unhandled).toBe(5)
  await client.runWorker({ pool: 'archiver', shard: 0 })
  await runMaintenanceTask(client.engine.store, 0, 'evict')
  expect(await (await client.engine.archive()).readSummaries([txId])).toHaveProperty('size', 1)
  expect((await client.state(txId)).location).toBe('redis')

  await client.setSwitch(txId, 's19', 'replacement')
  hasAllWorkers = true
  void client.runWorker({ pool: 'hooks', nodeGroup: 'master', shard: 0 })
  void client.runWorker({ pool: 'sweeper', shard: 0 })
  await waitForReports()
  expect(hookCalls.map((event) => `${event.switch} ${event.value.length} ${event.reason}`).toSorted()).toEqual(
    names.map((name) => `${name} 250000 unread`).toSorted(),
  )
  await client.waitUntilArchived(txId)
})

test('one batch of writes may overwrite more than the budget of a script call', async () => {
  const { client, hookCalls, sendEvent, startSleeper, waitForReports } = await startEventEngine()
  const txId = await startSleeper()
  const names = Array.from({ length: 12 }, (_, index) => `s${index}`)
  await Promise.all(names.map((name) => sendEvent({ txId, switch: name, value: 'x'.repeat(250_000) })))
  const results = await Promise.all(names.map((name) => client.setSwitch(txId, name, 1)))
  expect(results).toEqual(names.map(() => ({ changed: true, woke: false })))
  await waitForReports()
  expect(hookCalls.map(({ reason }) => reason)).toEqual(names.map(() => 'overwritten'))
})

test('unread deletions are limited', async () => {
  const { client, sendEvent, startSleeper } = await startEventEngine()
  const txId = await startSleeper()
  async function deleteSwitch(index) {
    const name = String(index).padStart(128, '0')
    await client.setSwitch(txId, name, 1)
    await sendEvent({ txId, switch: name, value: null })
  }
  for (let index = 0; index < 511; index++) await deleteSwitch(index)
  await expect(deleteSwitch(511)).rejects.toMatchObject({ code: 'limit_exceeded' })
})
