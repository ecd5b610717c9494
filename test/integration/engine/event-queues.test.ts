import { expect, test } from 'vitest'
import * as z from 'zod'
import { defineEvent, defineSwitch } from '../../../shared/index.ts'
import { createOperations } from '../../../shared/operations/api.ts'
import { sendEvent as sendAs } from '../../../shared/operations/send-event.ts'
import { readFields } from '../../../shared/redis/scripts/transactions.ts'
import { awaitGo, createBarrier, createPipeline, createStep, startTestEngine } from '../../support/engine.ts'
import { startEventEngine } from '../../support/provider-events.ts'
import { waitUntil } from '../../support/servers.ts'

const shortBackoff = { backoff: { initial: 1, max: 2 } }
const createRange = (length) => Array.from({ length }, (_, index) => index)

/** Collects the values of the events `item` until it has `input.count`. */
const collect = createStep('collect', async (s) => {
  const values = [...(s.state ?? []), ...(await s.receiveEvents('item')).map(({ value }) => value)]
  return values.length >= s.input.count ? s.succeeded(values) : s.retry({ wakeEvent: 'item', state: values })
})

async function startStep(invoke, options = {}, settings = {}) {
  const client = await startTestEngine({
    settings,
    pipelines: [createPipeline('run', [createStep('run', invoke, options)])],
  })
  return { client, txId: await client.startTransaction('run') }
}

test('state is kept by a retry without it, survives an exception, and ends with its step', async () => {
  const states = []
  const results = [{ state: { n: 1 } }, {}, 'throw', { state: null }, { state: 'x'.repeat(50_000) }, { state: 0 }]
  const step = createStep(
    'run',
    (s) => {
      const result = results[states.push(s.state) - 1]
      if (result === 'throw') throw new Error('Injected')
      return result ? s.retry({ after: 0, ...result }) : s.succeeded()
    },
    shortBackoff,
  )
  const client = await startTestEngine({ pipelines: [createPipeline('run', [step, step, awaitGo])] })
  const txId = await client.startTransaction('run')
  await client.waitForState(txId, ({ retry }) => retry.wakeSwitch === 'go')
  expect(states).toEqual([undefined, { n: 1 }, { n: 1 }, { n: 1 }, null, 'x'.repeat(50_000), 0, undefined])
  const { fields } = await readFields(client.engine.store, txId, ['size', 'stepState'])
  expect(Number(fields.get('size'))).toBeLessThan(1000)
  expect(fields.has('stepState')).toBe(false)
})

test('an abandon begins with the state of the interrupted step', async () => {
  let abandonedState
  const abandon = (s) => void (abandonedState = s.state)
  const { client, txId } = await startStep((s) => s.retry({ after: '1h', state: { shipped: 2 } }), { abandon })
  expect((await client.waitUntilAsleep(txId)).current.stepState).toEqual({ shipped: 2 })
  await client.cancel(txId)
  expect(await client.waitForFinalStatus(txId)).toBe('cancelled')
  expect(abandonedState).toEqual({ shipped: 2 })
})

test('events arrive in order with their ids and senders, and a repeated id is ignored', async () => {
  const receive = createStep('receive', async (s) =>
    s.succeeded([await s.receiveEvents('item', { limit: 1 }), await s.receiveEvents('item')]),
  )
  const { client, sendEvent } = await startEventEngine({
    pipelines: [createPipeline('run', [awaitGo, receive], { clientEvents: ['item'] })],
  })
  const txId = await client.startTransaction('run')
  expect(await client.sendEvent(txId, 'item', null, { eventId: 1 })).toEqual({ queued: true, woke: false })
  expect(await client.sendEvent(txId, 'item', 'repeat', { eventId: '1' })).toEqual({ queued: false, woke: false })
  await sendAs(client.engine, txId, { name: 'item', value: 'line\nbreak' }, { owner: 'acme' })
  await sendAs(client.engine, txId, { name: 'item', value: 2n ** 70n }, { operator: 'on-call' })
  await sendEvent({ txId, switch: undefined, event: 'item', value: { a: 1 }, eventId: 'e' })
  await expect(sendAs(client.engine, txId, { name: 'other', value: 1 }, { owner: 'acme' })).rejects.toMatchObject({
    code: 'forbidden',
  })
  await expect(sendAs(client.engine, txId, { name: 'item', value: 1 }, { owner: 'globex' })).rejects.toMatchObject({
    code: 'not_found',
  })
  expect((await client.state(txId)).events).toEqual({ item: { count: 4 } })
  await client.setSwitch(txId, 'go', 1)
  const [time, id] = [expect.any(Number), expect.any(String)]
  expect((await client.result(txId)).data).toEqual([
    [{ id: '1', value: null, time, sender: { type: 'connect', name: null } }],
    [
      { id, value: 'line\nbreak', time, sender: { type: 'client', name: 'acme' } },
      { id, value: 2n ** 70n, time, sender: { type: 'operator', name: 'on-call' } },
      { id: 'e', value: { a: 1 }, time, sender: { type: 'webhook', name: 'psp' } },
    ],
  ])
  await expect(client.sendEvent(txId, 'item', 1)).rejects.toMatchObject({ code: 'wrong_status' })
  expect(await client.sendEvent(txId, 'item', null, { eventId: 1 })).toEqual({ queued: false, woke: false })
  expect((await client.stats()).events.unhandled).toBe(0)
})

test.each([
  ['throws', () => Promise.reject(new Error('Injected'))],
  ['times out', () => new Promise(() => {})],
  ['is stuck', (s) => s.stuck('Check it')],
])('a run that %s consumes no event', async (_, endRun) => {
  const received = []
  const invoke = async (s) => {
    const values = (await s.receiveEvents('item')).map(({ value }) => value)
    if (values.length === 0) return s.retry({ wakeEvent: 'item' })
    return received.push(values) === 1 ? endRun(s) : s.succeeded()
  }
  const { client, txId } = await startStep(invoke, { attempts: 1, timeout: 300 })
  await client.sendEvent(txId, 'item', 'a')
  expect(await client.waitForFinalStatus(txId)).toBe('stuck')
  await client.resume(txId)
  expect(await client.waitForFinalStatus(txId)).toBe('success')
  expect(received).toEqual([['a'], ['a']])
})

test('an event at any point of a run causes one rerun, and a step that receives nothing then sleeps', async () => {
  const causes = []
  const { client, txId } = await startStep(async (s) => {
    if (causes.push(s.wokeBy) === 1) await client.sendEvent(s.txId, 'item', 1)
    return s.retry({ wakeEvent: ['other', 'item'], wakeSwitch: 'go' })
  })
  expect((await client.waitUntilAsleep(txId, 2)).retry).toMatchObject({
    wakeEvent: ['other', 'item'],
    wakeSwitch: 'go',
  })
  expect(await client.sendEvent(txId, 'unrelated', 2)).toEqual({ queued: true, woke: false })
  expect(await client.sendEvent(txId, 'item', 2)).toEqual({ queued: true, woke: true })
  await client.waitUntilAsleep(txId, 3)
  expect(causes).toEqual(['start', 'event', 'event'])
})

test('a later step is rerun for an event that an earlier step left', async () => {
  const waitOnce = createStep('wait-once', (s) =>
    s.retryCounter === 0 ? s.retry({ wakeEvent: 'item' }) : s.succeeded(),
  )
  const client = await startTestEngine({ pipelines: [createPipeline('run', [waitOnce, waitOnce])] })
  const txId = await client.startTransaction('run')
  await client.waitUntilAsleep(txId)
  await client.sendEvent(txId, 'item', 1)
  expect(await client.waitForFinalStatus(txId)).toBe('success')
})

test('a deep sleeper takes events without being restored, and is woken by its own', async () => {
  const client = await startTestEngine({
    settings: { deepSleepAfter: 0 },
    pipelines: [createPipeline('run', [collect])],
  })
  const txId = await client.startTransaction('run', { count: 3 })
  for (const value of createRange(3)) {
    await client.waitUntilAsleep(txId, value + 1)
    await client.waitUntilArchived(txId)
    await client.sendEvent(txId, 'other', value)
    expect(await client.state(txId)).toMatchObject({ location: 'archive', events: { other: { count: value + 1 } } })
    await client.sendEvent(txId, 'item', value)
  }
  expect((await client.result(txId)).data).toEqual([0, 1, 2])
})

test('a transaction holds 10,000 events, and takes more as it consumes them', { timeout: 60_000 }, async () => {
  const count = createStep('count', async (s) => {
    let next = s.state ?? 0
    for (const { value } of await s.receiveEvents('item', { limit: 1000 })) if (value === next) next++
    return next === 10_001 ? s.succeeded(next) : s.retry({ wakeEvent: 'item', state: next })
  })
  const client = await startTestEngine({
    settings: { deepSleepAfter: 0 },
    pipelines: [createPipeline('run', [awaitGo, count])],
  })
  const txId = await client.startTransaction('run')
  await Promise.all(createRange(10_000).map((value) => client.sendEvent(txId, 'item', value)))
  await expect(client.sendEvent(txId, 'item', 10_000)).rejects.toMatchObject({ code: 'limit_exceeded' })
  await client.setSwitch(txId, 'go', 1)
  await client.waitForState(
    txId,
    ({ current, transactionData }) => current.stepState === 10_000 && transactionData.status === 'sleeping',
  )
  expect(Number((await readFields(client.engine.store, txId, ['size'])).fields.get('size'))).toBeLessThan(1000)
  await client.sendEvent(txId, 'item', 10_000)
  expect((await client.result(txId)).data).toBe(10_001)
})

test('events that are left at the end, dropped by a cancel, or late are reported', async () => {
  const barrier = createBarrier()
  const receive = createStep('receive', async (s) => {
    await s.receiveEvents('item')
    return barrier.pass().then(() => s.retry({ wakeEvent: 'item' }))
  })
  const { client, sendEvent, waitForReports } = await startEventEngine({
    settings: { evictAfter: 0 },
    pipelines: [createPipeline('run', [awaitGo, receive])],
  })
  const txId = await client.startTransaction('run')
  const send = (value) => sendEvent({ txId, switch: undefined, event: 'item', value })
  await Promise.all(createRange(300).map(send))
  await client.sendEvent(txId, 'other', 'from code')
  await client.setSwitch(txId, 'go', 1)
  await barrier.reached
  await client.cancel(txId)
  barrier.open()
  await client.waitForFinalStatus(txId)
  await client.waitUntilArchived(txId)
  await send('late')
  expect(await waitForReports()).toEqual(
    [...createRange(300).map((value) => `${value} unread`), 'late finished'].toSorted(),
  )
  const { events } = await client.listUnhandledEvents({ reason: 'unread', limit: 200 })
  const nextPage = await client.listUnhandledEvents({
    reason: 'unread',
    limit: 200,
    cursor: (await client.listUnhandledEvents({ reason: 'unread', limit: 200 })).cursor,
  })
  expect([...events, ...nextPage.events]).toContainEqual(
    expect.objectContaining({
      txId,
      event: 'other',
      value: 'from code',
      webhook: '',
      sender: { type: 'connect', name: null },
    }),
  )
})

test('events that wait for their reference are queued in order', async () => {
  const register = createStep('register', async (s) => (await s.addReference('r'), s.succeeded()))
  const { client, sendEvent } = await startEventEngine({ pipelines: [createPipeline('run', [register, collect])] })
  for (const value of createRange(5)) await sendEvent({ reference: 'r', switch: undefined, event: 'item', value })
  expect((await client.runTransaction('run', { count: 5 })).data).toEqual(createRange(5))
})

test('listed definitions validate writes, with and without the app, and steps read what the schema gives', async () => {
  const approval = defineSwitch('approval', z.object({ by: z.string(), level: z.number().default(1) }))
  const item = defineEvent('item', z.object({ sku: z.string() }))
  const step = createStep('run', async (s) => {
    const value = await s.getSwitch(approval)
    return value ? s.succeeded([value, (await s.receiveEvents(item))[0].value]) : s.retry({ wakeSwitch: approval })
  })
  const inner = createPipeline('inner', [step], { switches: [approval] })
  const client = await startTestEngine({
    pipelines: [
      createPipeline('run', [{ stepType: 'util/child-pipeline', pipeline: inner }], { clientEvents: [item] }),
    ],
  })
  const txId = await client.startTransaction('run')
  for (const caller of [client, createOperations(client.createEngine(undefined))]) {
    const expected = (path) => ({ code: 'invalid_input', message: expect.stringContaining(path) })
    await expect(caller.setSwitch(txId, 'approval', { by: 5 })).rejects.toMatchObject(expected('value.by'))
    await expect(caller.sendEvent(txId, item, {}, { eventId: 'e' })).rejects.toMatchObject(expected('value.sku'))
    await caller.setSwitch(txId, approval, null)
  }
  expect(await client.state(txId)).toMatchObject({ switches: {}, events: {} })
  await client.sendEvent(txId, item, { sku: 'a' }, { eventId: 'e' })
  await client.setSwitch(txId, approval, { by: 'risk' })
  expect((await client.result(txId)).data).toEqual([{ by: 'risk', level: 1 }, { sku: 'a' }])
})

test('a stored value that does not fit the definition which a step reads makes it stuck', async () => {
  const amount = defineEvent('amount', z.number())
  const { client, txId } = await startStep(async (s) =>
    (await s.receiveEvents(amount)).length > 0 ? s.succeeded() : s.retry({ wakeEvent: amount }),
  )
  await client.sendEvent(txId, 'amount', '5')
  await waitUntil('it is stuck', async () => (await client.status(txId)).metadata.status === 'stuck')
  expect((await client.status(txId)).metadata.completionNote).toMatch(/event "amount" does not fit/)
})
