import { expect, test } from 'vitest'
import { awaitGo, createBarrier, createPipeline, startTestEngine, createStep } from '../../support/engine.ts'

function createLedger() {
  const lines = []
  const createUndoableStep = (name, invoke = (s) => s.succeeded({ ...s.input, by: name }), options = {}) =>
    createStep(name, (s) => (lines.push(name), invoke(s)), {
      rollback: (s) => lines.push(`rollback ${name} ${s.input.by ?? '-'}>${s.output.by ?? '-'}`),
      abandon: () => lines.push(`abandon ${name}`),
      ...options,
    })
  return { lines, createUndoableStep }
}

const finishStep = createStep('finish', (s) => (s.input.end ? s[s.input.end]('as asked', { why: 1 }) : s.succeeded()))
const createChildStep = (name) => ({ stepType: 'util/child-pipeline', pipeline: name })

test('failed rolls back newest first through child pipelines and node groups, and the flow records it', async () => {
  const { lines, createUndoableStep } = createLedger()
  const client = await startTestEngine({
    pipelines: [createPipeline('saga', [createUndoableStep('a'), createChildStep('bank'), createChildStep('last')])],
    childPipelines: [
      createPipeline('bank', [createUndoableStep('b')], { nodeGroup: 'banking' }),
      createPipeline('last', [finishStep]),
    ],
  })
  const { metadata, data } = await client.runTransaction('saga', { end: 'failed' })
  expect(metadata.status).toBe('failed')
  expect(metadata.completionNote).toBe('as asked')
  expect(data).toEqual({ why: 1 })
  expect(lines).toEqual(['a', 'b', 'rollback b a>b', 'rollback a ->a'])
  const { flow, steps } = await client.state(metadata.txId)
  expect(flow.map((e) => [e.i, e.p, e.phase, e.vog_nodeGroup, steps[e.stepId].level, steps[e.stepId].status])).toEqual([
    [0, undefined, 'pipeline', 'master', 0, 'failed'],
    [1, 0, 'invoke', 'master', 1, 'rolledBack'],
    [2, 0, 'pipeline', 'banking', 1, 'success'],
    [3, 2, 'invoke', 'banking', 2, 'rolledBack'],
    [4, 0, 'pipeline', 'master', 1, 'failed'],
    [5, 4, 'invoke', 'master', 2, 'failed'],
    [6, 2, 'rollback', 'banking', 2, 'success'],
    [7, 0, 'rollback', 'master', 1, 'success'],
  ])
  lines.length = 0
  expect((await client.runTransaction('saga', { end: 'aborted' })).metadata.status).toBe('aborted')
  expect((await client.runTransaction('saga')).data).toEqual({ by: 'b' })
  expect(lines).toEqual(['a', 'b', 'a', 'b'])
})

test.each([
  ['succeeds', (s) => s.succeeded(), ['rollback b a>a']],
  ['fails', (s) => s.failed('no'), []],
  ['aborts', (s) => s.aborted('no'), []],
  ['sleeps', (s) => s.retry({ after: '1d' }), ['abandon b']],
  ['is stuck', (s) => s.stuck('help'), ['abandon b']],
  ['throws', () => Promise.reject(new Error('no')), ['abandon b']],
])('a cancel during a last step which then %s ends cancelled', async (_, result, undone) => {
  const { lines, createUndoableStep } = createLedger()
  const running = createBarrier()
  const last = createUndoableStep('b', (s) => running.pass().then(() => result(s)))
  const client = await startTestEngine({ pipelines: [createPipeline('saga', [createUndoableStep('a'), last])] })
  const txId = await client.startTransaction('saga')
  await running.reached
  await client.cancel(txId)
  running.open()
  expect(await client.result(txId)).toMatchObject({ metadata: { status: 'cancelled' }, data: null })
  expect(lines).toEqual(['a', 'b', ...undone, 'rollback a ->a'])
  await expect(client.cancel(txId)).rejects.toThrow(/its status is cancelled/)
})

test('a cancel before the first step runs nothing', async () => {
  const { lines, createUndoableStep } = createLedger()
  const client = await startTestEngine({ pipelines: [createPipeline('saga', [createUndoableStep('a')])] })
  const txId = await client.startTransaction('saga', {}, { startAt: Date.now() + 60_000 })
  await client.cancel(txId)
  expect(await client.waitForFinalStatus(txId)).toBe('cancelled')
  expect(lines).toEqual([])
})

test('the response to a cancel agrees with the final status, in any order', async () => {
  const pause = createStep('pause', (s) => new Promise(setImmediate).then(() => s.succeeded()))
  const transfer = createStep('transfer', (s) => s.succeeded(), { irreversible: true })
  const client = await startTestEngine({ pipelines: [createPipeline('race', [pause, pause, transfer, finishStep])] })
  await client.runTransaction('race')
  await Promise.all(
    Array.from({ length: 120 }, async (_, n) => {
      const txId = await client.startTransaction('race')
      for (let read = 0; read < n % 8; read++) await client.status(txId)
      const expected = await client.cancel(txId).then(
        () => 'cancelled',
        () => 'success',
      )
      expect(await client.waitForFinalStatus(txId)).toBe(expected)
    }),
  )
})

test('a rollback can sleep on a switch, be stuck and be resumed, and refuses a cancel', async () => {
  const charge = createStep(
    'charge',
    async (s) => s.succeeded(await s.once('charge', ({ idempotencyKey }) => idempotencyKey)),
    {
      async rollback(s) {
        expect(s.recall('charge')).toEqual(s.output)
        expect(s.idempotencyKey('charge')).toEqual(s.output)
        await expect(s.once('charge', () => 1)).rejects.toThrow(/used by invoke/)
        const refund = await s.getSwitch('refund')
        if (refund === undefined) return s.retry({ wakeSwitch: 'refund' })
        return refund === 'ok' || s.failed('refund refused')
      },
    },
  )
  const client = await startTestEngine({
    pipelines: [createPipeline('saga', [charge, createStep('no', (s) => s.failed('no', 5))])],
  })
  const txId = await client.startTransaction('saga')
  await client.waitUntilAsleep(txId)
  expect((await client.status(txId)).data).toBeNull()
  await expect(client.cancel(txId)).rejects.toThrow(/it is failing/)
  await client.setSwitch(txId, 'refund', 'refused')
  expect((await client.result(txId)).metadata).toMatchObject({ status: 'stuck', completionNote: 'refund refused' })
  await client.setSwitch(txId, 'refund', 'ok')
  await client.resume(txId)
  expect(await client.result(txId)).toMatchObject({ metadata: { status: 'failed', completionNote: 'no' }, data: 5 })
})

test('onExhausted fail abandons the step and rolls back the earlier ones', async () => {
  const { lines, createUndoableStep } = createLedger()
  const throws = createUndoableStep('b', () => Promise.reject(new Error('secret')), {
    attempts: 1,
    onExhausted: 'fail',
  })
  const client = await startTestEngine({ pipelines: [createPipeline('saga', [createUndoableStep('a'), throws])] })
  const { metadata } = await client.runTransaction('saga')
  expect(metadata.status).toBe('failed')
  expect(lines).toEqual(['a', 'b', 'abandon b', 'rollback a ->a'])
  expect(metadata.completionNote).not.toMatch(/secret/)
})

test('an irreversible step that fails itself rolls back, and a later failure is stuck until it is aborted', async () => {
  const { lines, createUndoableStep } = createLedger()
  const transfer = createStep('transfer', (s) => (s.input.bounce ? s.failed('bounced') : s.succeeded()), {
    irreversible: true,
  })
  const client = await startTestEngine({
    pipelines: [createPipeline('payout', [createUndoableStep('a'), transfer, finishStep])],
  })
  expect((await client.runTransaction('payout', { bounce: true })).metadata.status).toBe('failed')
  const { txId, status } = (await client.runTransaction('payout', { end: 'failed' })).metadata
  await expect(client.cancel(txId)).rejects.toThrow(/irreversible/)
  expect((await client.abort(txId, 'settled manually')).metadata).toMatchObject({
    status: 'aborted',
    completionNote: 'settled manually',
  })
  expect(status).toBe('stuck')
  expect(lines).toEqual(['a', 'rollback a ->a', 'a'])
})

test('a router takes only its own routes', async () => {
  const router = { stepType: 'util/child-pipeline', field: 'via', map: { 1: 'one' } }
  const client = await startTestEngine({
    pipelines: [createPipeline('route', [router])],
    childPipelines: [createPipeline('one', [finishStep])],
  })
  expect((await client.runTransaction('route', { via: 1 })).metadata.status).toBe('success')
  expect((await client.runTransaction('route', { via: 'constructor' })).metadata.completionNote).toBe(
    'No pipeline for via "constructor"',
  )
})

test('a transaction keeps its steps across a deploy, and is stuck while a type or a node group is missing', async () => {
  const remote = createPipeline('remote', [awaitGo], { nodeGroup: 'remote' })
  const client = await startTestEngine({ pipelines: [createPipeline('versioned', [awaitGo, finishStep]), remote] })
  const [oldId, remoteId] = [await client.startTransaction('versioned'), await client.startTransaction('remote')]
  await Promise.all([client.waitUntilAsleep(oldId), client.waitUntilAsleep(remoteId)])
  await client.deploy({
    pipelines: [createPipeline('versioned', [awaitGo, createStep('newer', (s) => s.succeeded('newer'))])],
  })
  const newId = await client.startTransaction('versioned')
  for (const txId of [newId, remoteId]) await client.setSwitch(txId, 'go', 1)
  expect((await client.result(newId)).data).toBe('newer')
  await client.setSwitch(oldId, 'go', 1)
  expect((await client.result(oldId)).metadata.completionNote).toBe('The step type "finish" is not registered')
  expect((await client.result(remoteId)).metadata.completionNote).toBe('The node group "remote" is not deployed')

  await client.deploy({ pipelines: [remote], steps: [finishStep] })
  for (const txId of [oldId, remoteId]) {
    await client.resume(txId)
    expect((await client.result(txId)).data).toEqual({ go: 1 })
  }
})

test('a transaction runs 10,000 steps, and is stuck at one more or at 101 nested pipelines', async () => {
  const count = createStep('count', (s) => s.succeeded(s.input + 1))
  const client = await startTestEngine({
    pipelines: [
      createPipeline('most', Array(10_000).fill(count)),
      createPipeline('more', [createChildStep('most')]),
      createPipeline('endless', [
        { stepType: 'util/child-pipeline', field: 'via', map: { out: 'most' }, defaultPipeline: 'endless' },
      ]),
    ],
  })
  const [most, more, endless] = await Promise.all(
    ['most', 'more', 'endless'].map((name) => client.runTransaction(name, 0)),
  )
  expect(most.metadata.status).toBe('success')
  expect(most.data).toBe(10_000)
  expect(more.metadata).toMatchObject({
    status: 'stuck',
    completionNote: expect.stringMatching(/"count".*10001.*10000 steps/),
  })
  expect(endless.metadata).toMatchObject({ status: 'stuck', completionNote: expect.stringMatching(/100 nested/) })
}, 60_000)
