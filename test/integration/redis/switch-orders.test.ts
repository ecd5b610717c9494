import { expect, test } from 'vitest'
import { createPipeline, startTestEngine, createStep } from '../../support/engine.ts'

/** Every way to put `item` into `list`. */
const listInsertions = (list, item) => Array.from({ length: list.length + 1 }, (_, at) => list.toSpliced(at, 0, item))

// What a step may do before it sleeps on `x`. `write` and `outsideRead` come from outside, at that point of the run.
const programs = [['read'], ['setOwn', 'read'], ['read', 'setOwn'], ['read', 'read'], ['setOwn']]
const writesDuringRun = programs
  .flatMap((program) => listInsertions(program, 'write'))
  .flatMap((order) => [order, ...listInsertions(order, 'outsideRead')])
const writesOutsideRun = programs.flatMap((program) =>
  ['queued', 'earlier step', 'asleep', 'archived'].map((when) => ({ program, when })),
)

async function startOrders(settings = {}) {
  const runs = new Map()
  const earlier = createStep('earlier', async (s) => {
    if (s.input.when !== 'earlier step' || s.retryCounter > 0) return s.succeeded()
    await client.setSwitch(s.txId, 'x', 'paid')
    return s.retry({ after: 0 })
  })
  const scripted = createStep('scripted', async (s) => {
    runs.set(s.txId, s.retryCounter + 1)
    // A later run sets its own switch first too, since a step runs again from its start.
    const program =
      s.retryCounter === 0 ? s.input.program : [...s.input.program.filter((action) => action === 'setOwn'), 'read']
    for (const action of program) {
      if (action === 'write') await client.setSwitch(s.txId, 'x', 'paid')
      if (action === 'outsideRead') await client.getSwitch(s.txId, 'x')
      if (action === 'setOwn') await s.setSwitch('x', 'pending')
      if (action === 'read' && (await s.getSwitch('x')) === 'paid') return s.succeeded()
    }
    return s.retry({ wakeSwitch: ['y', 'x'] })
  })
  const client = await startTestEngine({ settings, pipelines: [createPipeline('orders', [earlier, scripted])] })
  return { client, runs }
}

test('a write at any point of a run is seen, with at most one rerun', async () => {
  const { client, runs } = await startOrders()
  const summaries = await Promise.all(writesDuringRun.map((program) => client.runTransaction('orders', { program })))
  expect(writesDuringRun.length).toBeGreaterThan(50)
  expect(summaries.map(({ metadata }) => [metadata.status, runs.get(metadata.txId)])).toEqual(
    writesDuringRun.map((program) => ['success', program.lastIndexOf('read') > program.indexOf('write') ? 1 : 2]),
  )
})

test('a write before or after the run is seen, wherever the transaction is', async () => {
  const { client, runs } = await startOrders({ deepSleepAfter: '1h' })
  const txIds = await Promise.all(
    writesOutsideRun.map(async ({ program, when }) => {
      const txId = await client.startTransaction(
        'orders',
        { program, when },
        when === 'queued' ? { startAt: Date.now() + 60_000 } : {},
      )
      if (when === 'asleep' || when === 'archived') await client.waitUntilAsleep(txId)
      if (when === 'asleep' || when === 'queued')
        expect((await client.setSwitch(txId, 'x', 'paid')).woke).toBe(when === 'asleep')
      return txId
    }),
  )
  await client.advanceClock('2h')
  for (const [index, { program, when }] of writesOutsideRun.entries()) {
    if (when === 'archived') {
      await client.waitUntilArchived(txIds[index])
      expect(await client.setSwitch(txIds[index], 'x', 'paid')).toEqual({ changed: true, woke: true })
    }
    const wasWrittenFirst = (when === 'queued' || when === 'earlier step') && program.includes('read')
    expect(await client.waitForFinalStatus(txIds[index])).toBe('success')
    expect(runs.get(txIds[index])).toEqual(wasWrittenFirst ? 1 : 2)
  }
})

test('equal values, deletions, repeated events and old versions', async () => {
  const watcher = createStep('watcher', async (s) => (await s.getSwitch('x'), s.retry({ wakeSwitch: 'x' })))
  const client = await startTestEngine({ pipelines: [createPipeline('watch', [watcher])] })
  const txId = await client.startTransaction('watch')
  let sleepCount = 1
  for (const [value, event, changed] of [
    [null, {}, false],
    [{ a: 1, b: [] }, {}, true],
    [{ b: [], a: 1 }, { eventId: 'e1' }, false],
    [false, { eventId: 'e1' }, false],
    [false, { version: 5 }, true],
    [0, { version: 4.5 }, false],
    [null, { version: 5 }, true],
    ['back', { version: 1 }, false],
    ['a b', {}, true],
    ['a b', {}, false],
  ]) {
    await client.waitUntilAsleep(txId, sleepCount)
    expect(await client.setSwitch(txId, 'x', value, event)).toEqual({ changed, woke: changed })
    if (changed) sleepCount++
  }
  expect((await client.waitUntilAsleep(txId, sleepCount)).switches).toEqual({
    x: { value: 'a b', unacknowledged: false },
  })
})

test('a transaction holds 256 switches, and a deletion frees one', async () => {
  const client = await startTestEngine({
    pipelines: [createPipeline('echo', [createStep('pass', (s) => s.succeeded())])],
  })
  const { txId } = (await client.runTransaction('echo')).metadata
  await Promise.all(Array.from({ length: 256 }, (_, n) => client.setSwitch(txId, `s${n}`, n)))
  await expect(client.setSwitch(txId, 'more', 1)).rejects.toThrow(/256 switches/)
  await client.setSwitch(txId, 's0', null)
  expect(await client.setSwitch(txId, 'more', 1)).toEqual({ changed: true, woke: false })
})
