import * as z from 'zod'
import { expect, test } from 'vitest'
import { createOperations } from '../../../shared/operations/api.ts'
import { awaitGo, createBarrier, createPipeline, startTestEngine, createStep } from '../../support/engine.ts'

const shortBackoff = { backoff: { initial: 1, max: 2 } }
const createDefinition = (invoke, options) => ({
  pipelines: [createPipeline('only', [createStep('only', invoke, options)])],
})

test('each output is the next input, after a JSON round trip', async () => {
  const client = await startTestEngine({
    pipelines: [
      createPipeline('three', [
        createStep('first', (s) => s.succeeded({ ...s.input, at: new Date(0), omitted: undefined }, 'noted')),
        createStep('mutates', (s) => ((s.input.n = 99), s.succeeded())),
        createStep('last', (s) => s.succeeded({ seen: s.input, big: s.input.big + 1n })),
      ]),
    ],
  })
  const { metadata, data } = await client.runTransaction('three', { n: [], big: 2n ** 70n })
  expect(data).toStrictEqual({ seen: { n: [], big: 2n ** 70n, at: '1970-01-01T00:00:00.000Z' }, big: 2n ** 70n + 1n })
  expect(metadata).toMatchObject({ status: 'success', completionNote: 'noted', notifiedTime: expect.any(String) })
  const { flow, steps } = await client.state(metadata.txId)
  expect(flow.map(({ i, p, stepType, completionStatus }) => [i, p, stepType, completionStatus])).toEqual([
    [0, undefined, null, 'success'],
    [1, 0, 'first', 'success'],
    [2, 0, 'mutates', 'success'],
    [3, 0, 'last', 'success'],
  ])
  expect(flow[2].output).toEqual(flow[1].output)
  expect(steps[flow[0].stepId].childStepIds).toEqual(flow.slice(1).map(({ stepId }) => stepId))
})

test('a start returns the summary that a read would give', async () => {
  const client = await startTestEngine({ pipelines: [createPipeline('go', [awaitGo])] }, { shouldInvoke: () => false })
  const started = await client.start({ owner: 'acme', transactionType: 'go', metadata: { externalId: 'é/1' } })
  expect(started).toEqual(await client.status(started.metadata.txId))
})

test('a throw uses an attempt, a sleep resets the count, and resume gives new ones', async () => {
  const script = ['throw', 'throw', 'sleep', 'throw', 'throw', 'throw', 'succeed']
  const runs = []
  const client = await startTestEngine(
    createDefinition(
      (s) => {
        const action = script[runs.push(s.wokeBy) - 1]
        if (action === 'throw') throw new Error('secret')
        return action === 'sleep' ? s.retry({ after: 1 }) : s.succeeded()
      },
      { attempts: 3, ...shortBackoff },
    ),
  )
  const { metadata } = await client.runTransaction('only')
  expect(metadata).toMatchObject({ status: 'stuck', completionNote: 'The step "only" used all 3 of its attempts' })
  expect((await client.state(metadata.txId)).current).toMatchObject({
    attempts: 3,
    error: expect.stringContaining('secret'),
  })
  await client.resume(metadata.txId)
  expect((await client.result(metadata.txId)).metadata).toMatchObject({ status: 'success', completionNote: null })
  expect(runs).toEqual(['start', 'error', 'error', 'timer', 'error', 'error', 'manual'])
})

test.each([
  ['nothing', () => {}, /invoke returned undefined/],
  [
    'an error whose stack is no text',
    () => Promise.reject(Object.assign(new Error('odd'), { stack: {} })),
    /Error: odd/,
  ],
  [
    'an error that cannot be read',
    () => Promise.reject(Object.assign(new Error(), { message: Symbol() })),
    /cannot be shown/,
  ],
  ['an object that resembles a result', () => ({ kind: 'succeeded' }), /invoke returned an object/],
  ['a retry that nothing would wake', (s) => s.retry({}), /needs a wakeSwitch/],
  ['a misspelt retry', (s) => s.retry({ wakeswitch: 'go', after: 5 }), /no option "wakeswitch"/],
])('returning %s is an error', async (_, invoke, error) => {
  const client = await startTestEngine(createDefinition(invoke, { attempts: 1 }))
  const { metadata } = await client.runTransaction('only')
  expect(metadata.status).toBe('stuck')
  expect((await client.state(metadata.txId)).current.error).toMatch(error)
})

test('a run that has timed out is aborted, cannot write or acknowledge, and its result is ignored', async () => {
  const late = createBarrier()
  const finished = createBarrier()
  let observed
  const client = await startTestEngine(
    createDefinition(
      async (s) => {
        await late.pass()
        const calls = await Promise.allSettled([s.getSwitch('go'), s.setSwitch('x', 1), s.once('a', () => 1)])
        observed = { aborted: s.signal.aborted, calls: calls.map(({ status }) => status) }
        finished.open()
        return s.succeeded()
      },
      { timeout: 20, attempts: 1 },
    ),
  )
  const { txId, status } = (await client.runTransaction('only')).metadata
  expect(status).toBe('stuck')
  await client.setSwitch(txId, 'go', true)
  late.open()
  await finished.pass()
  expect(observed).toEqual({ aborted: true, calls: ['rejected', 'rejected', 'rejected'] })
  const state = await client.state(txId)
  expect(state.transactionData.status).toBe('stuck')
  expect(state.switches).toEqual({ go: { value: true, unacknowledged: true } })
})

test.each([
  ['an output', (s) => s.succeeded('x'.repeat(2 ** 20)), /"only".*1048578 bytes.*1 MiB/],
  ['a once value, even if caught', (s) => s.once('a', () => 'x'.repeat(2 ** 20)).catch(() => s.succeeded()), /1 MiB/],
  ['a switch', (s) => s.setSwitch('a', 'x'.repeat(2 ** 18)), /256 KiB/],
  ['a sleep', (s) => s.retry({ after: '4000d' }), /4000 days.*10 years/],
])('%s past its limit makes the transaction stuck at once', async (_, invoke, note) => {
  const client = await startTestEngine(createDefinition(invoke))
  expect((await client.runTransaction('only')).metadata).toMatchObject({
    status: 'stuck',
    completionNote: expect.stringMatching(note),
  })
})

test('state past 32 MiB makes the transaction stuck, and it can still be read', async () => {
  const grow = createStep('grow', (s) => s.succeeded('x'.repeat(2 ** 20 - 2)))
  const client = await startTestEngine({ pipelines: [createPipeline('big', Array(33).fill(grow))] })
  const { metadata } = await client.runTransaction('big')
  expect(metadata).toMatchObject({ status: 'stuck', completionNote: expect.stringMatching(/"grow".*32 MiB/) })
  expect((await client.state(metadata.txId)).flow).toHaveLength(33)
})

test('repeated sleeping does not grow the state', async () => {
  const client = await startTestEngine(
    createDefinition((s) => s.retry(s.retryCounter % 100 === 99 ? { wakeSwitch: 'go' } : { after: 0 })),
  )
  const txId = await client.startTransaction('only')
  const first = JSON.stringify(await client.waitUntilAsleep(txId, 100))
  await client.wake(txId)
  expect(JSON.stringify(await client.waitUntilAsleep(txId, 200)).length).toBeLessThan(first.length + 10)
})

test('once calls its function one time across runs, and says when an earlier call may have run', async () => {
  const calls = []
  const client = await startTestEngine(
    createDefinition(async (s) => {
      const call = (name) => (context) => {
        calls.push({ name, ...context })
        if (calls.length === 2) throw new Error('no response')
        return name === 'b' ? undefined : { at: new Date(0) }
      }
      const a = await s.once('a', call('a'))
      await s.once('b', call('b'))
      if (s.retryCounter === 0) return s.retry({ after: 1 })
      return s.succeeded([a, s.recall('a'), s.idempotencyKey('b')])
    }, shortBackoff),
  )
  const { data } = await client.runTransaction('only')
  const a = { at: '1970-01-01T00:00:00.000Z' }
  expect(data).toEqual([a, a, expect.stringMatching(/^[a-z0-9]{32}$/)])
  expect(calls).toEqual([
    { name: 'a', maybeRan: false, idempotencyKey: expect.not.stringMatching(data[2]) },
    { name: 'b', maybeRan: false, idempotencyKey: data[2] },
    { name: 'b', maybeRan: true, idempotencyKey: data[2] },
  ])
})

test('a schema is applied at the start, or by the runner for a caller without the app', async () => {
  const input = z.object({ amount: z.number(), currency: z.string().default('EUR') })
  const client = await startTestEngine({
    pipelines: [createPipeline('pay', [createStep('pass', (s) => s.succeeded())], { input })],
  })
  await expect(client.startTransaction('pay', { amount: 'x' })).rejects.toThrow(/data\.amount/)
  expect((await client.runTransaction('pay', { amount: 1 })).data).toEqual({ amount: 1, currency: 'EUR' })

  const clientWithoutApp = createOperations(client.createEngine(undefined))
  const run = (data) =>
    clientWithoutApp.start({ owner: 'acme', transactionType: 'pay', data, metadata: { poll: 'long' } })
  expect((await run({ amount: 2 })).data).toEqual({ amount: 2, currency: 'EUR' })
  expect((await run({})).metadata).toMatchObject({
    status: 'failed',
    completionNote: expect.stringMatching(/data\.amount/),
  })
})

test('startAt delays the first step, and util/wait fails at its timeout or on another value', async () => {
  const client = await startTestEngine({
    pipelines: [
      createPipeline('otp', [{ stepType: 'util/wait', switch: 'otp', equals: { a: 1, b: 2 }, timeout: '1h' }]),
    ],
  })
  const [matchingId, differentId, timedOutId] = await Promise.all(
    [1, 2, 3].map(() => client.startTransaction('otp', {}, { startAt: Date.now() + 600_000 })),
  )
  await client.setSwitch(matchingId, 'otp', { b: 2, a: 1 })
  await client.setSwitch(differentId, 'otp', 'guess')
  expect((await client.status(matchingId)).metadata.status).toBe('sleeping')
  await client.advanceClock('10m')
  expect(await client.waitForFinalStatus(matchingId)).toBe('success')
  expect(await client.waitForFinalStatus(differentId)).toBe('failed')
  await client.waitUntilAsleep(timedOutId)
  await client.advanceClock('1h')
  expect((await client.result(timedOutId)).metadata.completionNote).toBe('Timed out waiting for the switch "otp"')
})

test('onChange and onComplete are called at least once, and a throw does not alter the result', async () => {
  const done = createBarrier()
  const changes = []
  let completionCount = 0
  const hooks = {
    onChange: ({ metadata }) => changes.push(metadata.status),
    onComplete: ({ data }) => {
      if (++completionCount === 1) throw new Error('try again')
      return done.open(data)
    },
  }
  const client = await startTestEngine({ pipelines: [createPipeline('go', [awaitGo], hooks)] })
  const txId = await client.startTransaction('go')
  await client.setSwitch(txId, 'go', 7)
  expect(await done.pass()).toEqual({ go: 7 })
  expect(changes.at(-1)).toBe('success')
  expect(await client.waitForFinalStatus(txId)).toBe('success')
})

test('an owner at its limit of unfinished transactions is refused, and no other is', async () => {
  const client = await startTestEngine({
    pipelines: [createPipeline('go', [awaitGo])],
    settings: { maxUnfinishedPerOwner: 4 },
  })
  const starts = await Promise.allSettled(Array.from({ length: 100 }, () => client.startTransaction('go')))
  const txIds = starts.flatMap(({ value }) => value ?? [])
  expect(txIds).toHaveLength(4)
  expect(starts.find(({ reason }) => reason).reason.code).toBe('too_many_unfinished')
  await client.startTransaction('go', {}, {}, 'globex')
  for (const txId of txIds) await client.cancel(txId).then(() => client.result(txId))
  await client.startTransaction('go')
})
