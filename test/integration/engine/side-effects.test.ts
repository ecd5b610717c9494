import { describe, expect, test } from 'vitest'
import { awaitGo, createBarrier, createPipeline, startTestEngine, createStep } from '../../support/engine.ts'

const noBackoff = { backoff: { initial: 0 } }
const sleepForever = (s) => s.retry({ wakeSwitch: 'never' })
const waitForAbort = ({ signal }) => new Promise((resolve) => signal.addEventListener('abort', resolve))

async function startPipeline(steps) {
  const engine = await startTestEngine({ pipelines: [createPipeline('payment', steps)] })
  const txId = await engine.startTransaction('payment', { amount: 5 })
  return { engine, txId, getMetadata: async () => (await engine.result(txId)).metadata }
}

function createLedger() {
  const entries = []
  const record = (entry) => () => void entries.push(entry)
  return { entries, record, reserve: createStep('reserve', (s) => s.succeeded(), { rollback: record('release') }) }
}

describe('an interrupted step', () => {
  test('with a rollback and no abandon is stuck until an operator skips it', async () => {
    const { entries, record, reserve } = createLedger()
    const { engine, txId, getMetadata } = await startPipeline([
      reserve,
      createStep('charge', sleepForever, { rollback: record('refund') }),
    ])
    await engine.waitUntilAsleep(txId)
    await engine.cancel(txId)
    expect(await getMetadata()).toMatchObject({
      status: 'stuck',
      completionNote: expect.stringMatching(/"charge".*abandon/),
    })
    expect(entries).toEqual([])

    await engine.skip(txId, { note: 'Voided manually' })
    expect((await getMetadata()).status).toBe('cancelled')
    expect(entries).toEqual(['release'])
    expect((await engine.state(txId)).flow[3]).toMatchObject({ phase: 'abandon', note: 'Voided manually' })
  })

  test('that has no attempts left is stuck until a deploy adds its abandon', async () => {
    const { entries, record, reserve } = createLedger()
    const options = { attempts: 1, onExhausted: 'fail', rollback: record('refund') }
    const invoke = () => Promise.reject(new Error('Connection reset'))
    const { engine, txId, getMetadata } = await startPipeline([reserve, createStep('charge', invoke, options)])
    expect((await getMetadata()).status).toBe('stuck')

    const fixed = createStep('charge', invoke, { ...options, abandon: record('void') })
    await engine.deploy({ pipelines: [createPipeline('payment', [reserve, fixed])] })
    await engine.resume(txId)
    expect((await getMetadata()).status).toBe('failed')
    expect(entries).toEqual(['void', 'release'])
  })

  test('with an empty abandon is cancelled', async () => {
    const { engine, txId, getMetadata } = await startPipeline([
      createStep('charge', sleepForever, { rollback() {}, abandon() {} }),
    ])
    await engine.waitUntilAsleep(txId)
    await engine.cancel(txId)
    expect((await getMetadata()).status).toBe('cancelled')
  })
})

describe('a once call that outlives its run', () => {
  const endings = {
    'a timeout': (s, call) => call,
    "a sibling's exception": (s, call) => Promise.all([call, Promise.reject(new Error('Sibling failed'))]),
    'a missing await': () => undefined,
  }

  test.for(Object.keys(endings))('after %s is stored, and not repeated', async (ending) => {
    const provider = createBarrier()
    const runEnded = Promise.withResolvers()
    let callCount = 0
    async function invoke(s) {
      const call = s.once('transfer', () => provider.pass().then(() => ++callCount))
      if (s.wokeBy !== 'start') return s.succeeded(await call)
      s.signal.addEventListener('abort', runEnded.resolve)
      try {
        await endings[ending](s, call)
        return s.retry({ after: 0 })
      } finally {
        setImmediate(() => runEnded.resolve())
      }
    }
    const { engine, txId } = await startPipeline([createStep('transfer', invoke, { timeout: 200, ...noBackoff })])
    await runEnded.promise
    expect((await engine.status(txId)).metadata.status).toBe('running')
    provider.open()
    expect((await engine.result(txId)).data).toBe(1)
    expect(callCount).toBe(1)
  })

  test('ends before the abandon starts, which can recall its value', async () => {
    const provider = createBarrier()
    const timedOut = Promise.withResolvers()
    const recalled = []
    const invoke = (s) => (
      timedOut.resolve(waitForAbort(s)),
      s.once('charge', () => provider.pass().then(() => 'ch_1'))
    )
    const abandon = (s) => void recalled.push(s.recall('charge'))
    const { engine, txId, getMetadata } = await startPipeline([createStep('charge', invoke, { timeout: 20, abandon })])
    await timedOut.promise
    await engine.cancel(txId)
    provider.open()
    expect((await getMetadata()).status).toBe('cancelled')
    expect(recalled).toEqual(['ch_1'])
  })

  test('is abandoned if the step returned failed meanwhile', async () => {
    const recalled = []
    function invoke(s) {
      void s.once('charge', () => new Promise((resolve) => setImmediate(resolve, 'ch_1')))
      return s.failed('The provider is too slow')
    }
    const { getMetadata } = await startPipeline([
      createStep('charge', invoke, { abandon: (s) => void recalled.push(s.recall('charge')) }),
    ])
    expect((await getMetadata()).status).toBe('failed')
    expect(recalled).toEqual(['ch_1'])
  })

  test('is given up at settleTime, and the next attempt sees that it may have run', async () => {
    const invoke = async (s) =>
      s.succeeded(await s.once('transfer', ({ maybeRan }) => maybeRan || new Promise(() => {})))
    const { engine, txId } = await startPipeline([
      createStep('transfer', invoke, { timeout: 100, settleTime: 50, ...noBackoff }),
    ])
    expect((await engine.result(txId)).data).toBe(true)
  })
})

describe('an unknown outcome', () => {
  async function startAbortedTransfer(options = {}) {
    const runTimes = []
    async function invoke(s) {
      runTimes.push(s.now)
      await s.once(
        'transfer',
        ({ maybeRan }) => maybeRan || waitForAbort(s).then(() => Promise.reject(s.signal.reason)),
      )
      return s.succeeded()
    }
    const abandon = (s) => void runTimes.push(s.now)
    const started = await startPipeline([
      createStep('transfer', invoke, { timeout: 200, abandon, ...noBackoff, ...options }),
    ])
    return { ...started, runTimes }
  }

  test.for([
    ['wake', 'success'],
    ['cancel', 'cancelled'],
  ])('delays the next run by settleTime, even after a %s', async ([action, status]) => {
    const { engine, txId, runTimes, getMetadata } = await startAbortedTransfer()
    await engine.waitUntilAsleep(txId, 0)
    await engine[action](txId)
    await engine.waitUntilAsleep(txId, 0)
    expect(runTimes).toHaveLength(1)
    await engine.advanceClock('2m')
    expect((await getMetadata()).status).toBe(status)
    expect(runTimes[1] - runTimes[0]).toBeGreaterThanOrEqual(120_000)
  })

  const socketError = Object.assign(new Error('other side closed'), { code: 'UND_ERR_SOCKET' })
  test.for([
    ['a closed connection', new TypeError('fetch failed', { cause: socketError }), false, true],
    ["the client's own timeout", new DOMException('Timed out', 'TimeoutError'), false, true],
    ['any error in an irreversible step', new Error('504'), true, true],
    ['a refused connection', Object.assign(new Error('refused'), { code: 'ECONNREFUSED' }), false, false],
  ])('after %s', async ([, error, irreversible, isDelayed]) => {
    const runTimes = []
    async function invoke(s) {
      runTimes.push(s.now)
      return s.succeeded(await s.once('transfer', ({ maybeRan }) => maybeRan || Promise.reject(error)))
    }
    const { engine, txId, getMetadata } = await startPipeline([
      createStep('transfer', invoke, { ...noBackoff, irreversible }),
    ])
    if (isDelayed) await engine.waitUntilAsleep(txId, 0).then(() => engine.advanceClock('2m'))
    expect((await getMetadata()).status).toBe('success')
    expect(runTimes[1] - runTimes[0] >= 120_000).toBe(isDelayed)
  })

  test('delays nothing with settleTime 0', async () => {
    const { getMetadata } = await startAbortedTransfer({ settleTime: 0 })
    expect((await getMetadata()).status).toBe('success')
  })
})

describe('a once name', () => {
  const reuses = {
    resolved: async (capture) => [await capture(), await capture()],
    pending: (capture) => Promise.all([capture(), capture()]),
  }

  test.for(Object.keys(reuses))(
    'that is %s makes the transaction stuck, even if the step catches the error',
    async (state) => {
      let callCount = 0
      const invoke = async (s) => (
        await reuses[state](() => s.once('capture', () => ++callCount)).catch(() => {}),
        s.succeeded()
      )
      const { getMetadata } = await startPipeline([createStep('order', invoke)])
      expect(await getMetadata()).toMatchObject({
        status: 'stuck',
        completionNote: expect.stringContaining('once("capture")'),
      })
      expect(callCount).toBe(1)
    },
  )

  test('may be used again after it rejected', async () => {
    async function invoke(s) {
      await s.once('capture', () => Promise.reject(new Error('Connection reset'))).catch(() => {})
      return s.succeeded(await s.once('capture', ({ maybeRan }) => ({ maybeRan })))
    }
    const { engine, txId } = await startPipeline([createStep('order', invoke)])
    expect((await engine.result(txId)).data).toEqual({ maybeRan: true })
  })
})

describe('skip', () => {
  const review = (options) => createStep('review', (s) => s.stuck('Needs a review'), options)

  test.for([
    [undefined, { amount: 5 }],
    [{ transferId: 't_1' }, { transferId: 't_1' }],
  ])('with the output %j ends with %j', async ([output, expected]) => {
    const { engine, txId } = await startPipeline([review()])
    await engine.result(txId)
    await engine.skip(txId, { note: 'Paid manually', output })
    expect(await engine.result(txId)).toMatchObject({
      metadata: { status: 'success', completionNote: 'Paid manually' },
      data: expected,
    })
  })

  test('of an irreversible step keeps a later cancel refused', async () => {
    const { engine, txId } = await startPipeline([review({ irreversible: true }), awaitGo])
    await engine.result(txId)
    await engine.skip(txId, { note: 'Paid manually' })
    await engine.waitUntilAsleep(txId)
    await expect(engine.cancel(txId)).rejects.toThrow('irreversible')
    await expect(engine.skip(txId, { note: 'Again' })).rejects.toMatchObject({ code: 'wrong_status' })
  })

  test('of a stuck rollback continues with the earlier ones', async () => {
    const { entries, reserve } = createLedger()
    const charge = createStep('charge', (s) => s.succeeded(), { rollback: (s) => s.stuck('Refund refused') })
    const { engine, txId, getMetadata } = await startPipeline([
      reserve,
      charge,
      createStep('ship', (s) => s.failed('No stock')),
    ])
    await getMetadata()
    await engine.skip(txId, { note: 'Refunded manually' })
    expect(await getMetadata()).toMatchObject({ status: 'failed', completionNote: 'No stock' })
    expect(entries).toEqual(['release'])
  })
})

test('a rollback that a deploy adds runs, in order, for steps that had already succeeded', async () => {
  const undone = []
  function createApp(typesWithRollback) {
    const [a, b, c, d] = ['a', 'b', 'c', 'd'].map((type) =>
      createStep(type, (s) => s.succeeded(type), {
        rollback: typesWithRollback.includes(type) ? (s) => void undone.push(s.output) : undefined,
      }),
    )
    const child = { stepType: 'util/child-pipeline', pipeline: createPipeline('child', [c, d]) }
    return { pipelines: [createPipeline('payment', [a, b, child, awaitGo])] }
  }
  const engine = await startTestEngine(createApp(['b']))
  const txId = await engine.startTransaction('payment')
  await engine.waitUntilAsleep(txId)
  await engine.deploy(createApp(['a', 'b', 'c']))
  await engine.cancel(txId)
  expect(await engine.waitForFinalStatus(txId)).toBe('cancelled')
  expect(undone).toEqual(['c', 'b', 'a'])
})
