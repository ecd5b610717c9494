import { expect, test } from 'vitest'
import { deliverEvent } from '../../../shared/operations/events.ts'
import { defineWebhook } from '../../../shared/index.ts'
import { createTestRedisOptions, waitUntil } from '../../support/servers.ts'
import { createBarrier, createPipeline, startTestEngine, createStep } from '../../support/engine.ts'

async function startPayments(settings = {}, beforeReference = async () => {}) {
  const unhandled = []
  const charge = createStep(
    'charge',
    async (s) => {
      await beforeReference()
      await s.addReference(s.input.reference)
      const stage = await s.getSwitch('stage')
      return stage === 'paid' ? s.succeeded(s.retryCounter) : s.retry({ wakeSwitch: 'stage' })
    },
    { attempts: 1 },
  )
  const onUnhandled = (event, reason) => unhandled.push([event.value, reason])
  const webhooks = [defineWebhook({ name: 'psp', verify: () => true, route() {}, onUnhandled })]
  const client = await startTestEngine(
    { settings, webhooks, pipelines: [createPipeline('pay', [charge])] },
    { redis: { ...createTestRedisOptions(), shards: 4 } },
  )
  const sendEvent = (target, value, options = {}) =>
    deliverEvent(client.engine, 'psp', { ...target, switch: 'stage', value, ...options })
  return { client, sendEvent, unhandled }
}

test('events that come before their reference are applied in order before addReference returns', async () => {
  const barrier = createBarrier()
  const { client, sendEvent } = await startPayments({}, barrier.pass)
  const txId = await client.startTransaction('pay', { reference: 'ch 1' })
  for (const [value, eventId] of [
    ['authorised', 'e1'],
    ['paid', 'e2'],
    ['authorised', 'e1'],
  ])
    await sendEvent({ reference: 'ch 1' }, value, { eventId })
  expect((await client.stats()).events.held).toBe(3)
  barrier.open()
  expect((await client.result(txId)).data).toBe(0)
  await waitUntil('the overwritten event is reported', async () => (await client.stats()).events.held === 0)
  expect((await client.stats()).events).toEqual({ held: 0, unhandled: 1, bufferUsage: 0 })
  expect((await client.state(txId)).references).toEqual(['ch 1'])
})

test('no event is lost when it races with addReference', async () => {
  const { client, sendEvent } = await startPayments()
  await client.waitUntilAsleep(await client.startTransaction('pay', { reference: 'warm' }))
  await Promise.all(
    Array.from({ length: 100 }, async (_, n) => {
      const txId = await client.startTransaction('pay', { reference: `r${n}` })
      for (let read = 0; read < n % 5; read++) await client.status(txId)
      await sendEvent({ reference: `r${n}` }, 'paid')
      expect(await client.waitForFinalStatus(txId)).toBe('success')
    }),
  )
})

test('a reference belongs to one unfinished transaction, and is free again when that ends', async () => {
  const { client, sendEvent } = await startPayments()
  const first = await client.startTransaction('pay', { reference: 'r' })
  await client.waitUntilAsleep(first)
  const second = await client.startTransaction('pay', { reference: 'r' })
  expect(await client.waitForFinalStatus(second)).toBe('stuck')
  expect((await client.state(second)).current.error).toContain(first)
  await sendEvent({ reference: 'r' }, 'paid')
  await client.result(first)
  await client.resume(second)
  await client.waitUntilAsleep(second)
  await sendEvent({ reference: 'r' }, 'paid')
  expect(await client.waitForFinalStatus(second)).toBe('success')
})

test('onUnhandled receives events for finished, archived and unknown transactions, but not of repeats', async () => {
  const { client, sendEvent, unhandled } = await startPayments({ evictAfter: 0, deepSleepAfter: 0 })
  const txId = await client.startTransaction('pay', { reference: 'r' }, { externalId: 'INV-1' })
  await client.waitUntilArchived(txId)
  await sendEvent({ owner: 'acme', externalId: 'INV-1' }, 'paid', { eventId: 'e1' })
  await client.result(txId)
  await client.waitUntilArchived(txId)
  expect((await client.list({ reference: 'r' })).transactions.map(({ metadata }) => metadata.txId)).toEqual([txId])
  await sendEvent({ reference: 'r' }, 'paid', { eventId: 'e1' })
  await sendEvent({ reference: 'r' }, 'chargeback', { eventId: 'e2' })
  await sendEvent({ txId: 'invalid' }, 'no txId')
  await sendEvent({ owner: 'globex', externalId: 'INV-1' }, 'no externalId')
  await sendEvent({ reference: 'never' }, 'no reference')
  await waitUntil('three are unhandled', () => unhandled.length === 3)
  await client.advanceClock('24h')
  await waitUntil('all are counted', async () => (await client.stats()).events.held === 0)
  expect((await client.stats()).events.unhandled).toBe(4)
  expect(Object.fromEntries(unhandled)).toEqual({
    chargeback: 'finished',
    'no txId': 'notFound',
    'no externalId': 'notFound',
    'no reference': 'notFound',
  })
  expect(await client.getSwitch(txId, 'stage')).toBe('chargeback')
  expect((await client.stats()).events.held).toBe(0)
})
