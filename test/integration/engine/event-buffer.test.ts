import { expect, test } from 'vitest'
import { claimReference } from '../../../shared/redis/scripts/events.ts'
import { computeReferenceDigest } from '../../../shared/model/ids.ts'
import { startEventEngine } from '../../support/provider-events.ts'
import { createTestRedisOptions } from '../../support/servers.ts'

const largeValue = 'x'.repeat(250_000)

test('of two buffered events for one switch, the first is overwritten', async () => {
  const { hookCalls, sendEvent, startSleeper, finishSleeper, waitForReports } = await startEventEngine()
  const txId = await startSleeper('reference', { reference: 'r' })
  for (const value of ['pending', 'paid']) await sendEvent({ reference: 'r', value })
  expect((await finishSleeper(txId)).data).toEqual({ stage: 'paid' })
  await waitForReports()
  expect(hookCalls).toMatchObject([{ value: 'pending', reason: 'overwritten', reference: 'r', txId }])
})

test.for([
  ['the switch limit', 254, 1],
  ['the state limit', 134, largeValue],
])('a buffered event that exceeds %s is rejected, and blocks no later event', async ([, switchCount, value]) => {
  const { client, hookCalls, sendEvent, startSleeper, finishSleeper, waitForReports } = await startEventEngine()
  const txId = await startSleeper('reference', { reference: 'r' })
  await client.setSwitch(txId, 'stage', 'pending')
  await Promise.all(Array.from({ length: switchCount }, (_, index) => client.setSwitch(txId, `s${index}`, value)))
  await sendEvent({ reference: 'r', switch: 'extra', value })
  await sendEvent({ reference: 'r', value: 'paid' })
  expect((await finishSleeper(txId)).data).toEqual({ stage: 'paid' })
  await waitForReports()
  expect(hookCalls).toMatchObject([{ switch: 'extra', reason: 'rejected', txId }])
  await expect(sendEvent({ txId, switch: 'extra', value })).rejects.toMatchObject({ name: 'LimitError' })
})

test('at expiry, events are applied if a crashed run added their reference', async () => {
  const { client, sendEvent, startSleeper, waitForReports } = await startEventEngine()
  const txId = await startSleeper()
  await Promise.all(Array.from({ length: 255 }, (_, index) => client.setSwitch(txId, `s${index}`, 1)))
  await sendEvent({ reference: 'r', value: 'paid' })
  await sendEvent({ reference: 'r', switch: 'extra', value: 'fee' })
  await claimReference(client.engine.store, computeReferenceDigest('r'), txId)
  await client.advanceClock('24h')
  expect(await waitForReports()).toEqual(['fee rejected'])
  expect(await client.getSwitch(txId, 'stage')).toBe('paid')
})

test('a full buffer refuses only the unacknowledged events of its own webhook', async () => {
  const { client, sendEvent, startSleeper, finishSleeper } = await startEventEngine({
    redis: { ...createTestRedisOptions(), shards: 1 },
    shouldInvoke: ({ pool }) => pool !== 'hooks',
  })
  const txId = await startSleeper()
  await sendEvent({ txId, value: `${largeValue}a` })
  await Promise.all(Array.from({ length: 268 }, () => sendEvent({ reference: 'r', value: largeValue })))
  const bufferFull = { code: 'unavailable', message: 'The event buffer of the webhook "psp" is full' }
  await expect(sendEvent({ reference: 'r', value: largeValue })).rejects.toMatchObject(bufferFull)
  await sendEvent({ reference: 'r', value: largeValue }, 'bank')
  expect((await client.stats()).events.bufferUsage).toBeCloseTo(0.999, 3)

  await sendEvent({ txId, value: `${largeValue}b` })
  await finishSleeper(txId)
  await expect(sendEvent({ txId, value: 'late', eventId: 'e1' })).rejects.toMatchObject(bufferFull)
  expect((await client.stats()).events).toEqual({ held: 271, unhandled: 2, bufferUsage: 1 })
})
