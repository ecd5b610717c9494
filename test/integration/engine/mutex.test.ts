import { expect, test } from 'vitest'
import * as z from 'zod'
import { defineApp } from '../../../shared/index.ts'
import { getTxShard } from '../../../shared/model/ids.ts'
import { createOperations } from '../../../shared/operations/api.ts'
import { inspectStores } from '../../../shared/recovery/invariants.ts'
import { awaitGo, createPipeline, createStep, startTestEngine } from '../../support/engine.ts'
import { createTestRedisOptions, waitUntil } from '../../support/servers.ts'

const mutex = { by: 'account.id' }
const createRange = (length) => Array.from({ length }, (_, index) => index)

async function startWallet(laterSteps = [], { pipelineOptions = {}, otherPipelines = () => [], settings = {} } = {}) {
  const calls = []
  const submit = createStep('submit', (s) => (calls.push(s.input.index), s.succeeded()), {
    rollback: async (s) =>
      (await s.getSwitch('undo')) ? void calls.push(`undo ${s.input.index}`) : s.retry({ wakeSwitch: 'undo' }),
  })
  const withdrawal = createPipeline('withdrawal', [submit, ...laterSteps], { mutex, ...pipelineOptions })
  const definition = { settings, pipelines: [withdrawal, ...otherPipelines(withdrawal, submit)] }
  const client = await startTestEngine(definition, { redis: { ...createTestRedisOptions(), shards: 4 } })
  const withdraw = (index, id = 'a', metadata = {}, owner = 'acme') =>
    client.startTransaction('withdrawal', { account: { id }, index }, metadata, owner)
  return { client, calls, withdraw, definition, submit }
}

async function listPermitKeys({ engine: { store } }) {
  const scanShard = (shard) =>
    store.connection.send(
      (redis) =>
        redis.eval(
          "return redis.call('KEYS', ARGV[1])",
          1,
          store.getKey(shard, 'none'),
          store.getKey(shard, '*permit*'),
        ),
      5000,
    )
  return (await Promise.all(store.listShards().map(scanShard))).flat()
}

test('starts on different shards run in the order of their acknowledgements, and leave no key behind', async () => {
  const { client, calls, withdraw } = await startWallet()
  const txIds = []
  for (const index of createRange(60)) txIds.push(await withdraw(index, 'a', { externalId: index }))
  await Promise.all(txIds.map(client.waitForFinalStatus))
  expect(calls).toEqual(createRange(60))
  await waitUntil('no permit key remains', async () => (await listPermitKeys(client)).length === 0)
})

test('a batch keeps the order of its items for each key', async () => {
  const { client, calls } = await startWallet()
  const { results } = await client.startBatch(
    createRange(80).map((index) => ({
      owner: 'acme',
      transactionType: 'withdrawal',
      data: { account: { id: index % 2 }, index },
      metadata: { externalId: index },
    })),
  )
  await Promise.all(results.map(({ summary }) => client.result(summary)))
  for (const parity of [0, 1])
    expect(calls.filter((index) => index % 2 === parity)).toEqual(createRange(40).map((index) => 2 * index + parity))
})

test('the holder keeps the mutex while it sleeps, is stuck and rolls back, also in the archive', async () => {
  const check = createStep('check', (s) => (s.input.go === 'stuck' ? s.stuck('Check it') : s.succeeded()))
  const { client, calls, withdraw } = await startWallet([awaitGo, check], { settings: { deepSleepAfter: 0 } })
  const [holderId, cancelledId, waiterId] = [await withdraw(0), await withdraw(1), await withdraw(2)]
  await client.waitUntilAsleep(holderId)
  for (const txId of [holderId, cancelledId, waiterId]) await client.waitUntilArchived(txId)
  expect(await client.state(waiterId)).toMatchObject({
    transactionData: { status: 'queued' },
    current: { blockedBy: holderId, waitingFor: { type: 'mutex', name: 'withdrawal' } },
  })
  await client.cancel(cancelledId)
  expect(await client.waitForFinalStatus(cancelledId)).toBe('cancelled')
  await client.setSwitch(holderId, 'go', 'stuck')
  expect(await client.waitForFinalStatus(holderId)).toBe('stuck')
  await client.cancel(holderId)
  await client.waitForState(holderId, ({ retry }) => retry.wakeSwitch === 'undo')
  expect((await client.state(waiterId)).current.blockedBy).toBe(holderId)
  await client.setSwitch(holderId, 'undo', true)
  await client.waitUntilAsleep(waiterId)
  expect(calls).toEqual([0, 'undo 0', 2])
  await client.abort(waiterId, 'Done manually')
  await client.waitUntilAsleep(await withdraw(3))
  expect((await inspectStores(client.engine, {})).faults).toEqual([])
})

test('the key is the name, the owner and the value, in which an integer equals its digits', async () => {
  const otherPipelines = (_, submit) => [
    createPipeline('deposit', [submit], { mutex: { by: 'id', name: 'withdrawal' } }),
  ]
  const { client, withdraw } = await startWallet([awaitGo], { otherPipelines })
  const holderId = await withdraw(0, 7)
  for (const txId of [holderId, await withdraw(1, 8), await withdraw(2, 7, {}, 'globex')])
    await client.waitUntilAsleep(txId)
  for (const txId of [await withdraw(3, '7'), await client.startTransaction('deposit', { id: 7 })]) {
    expect((await client.state(txId)).current.blockedBy).toBe(holderId)
  }
  for (const id of [undefined, null, '', 1.5, {}, true]) {
    await expect(client.startTransaction('withdrawal', { account: { id } })).rejects.toMatchObject({
      code: 'invalid_input',
      message: expect.stringContaining('data.account.id'),
    })
  }
})

test('two Unicode forms of one value are the same key', async () => {
  const { client, withdraw } = await startWallet([awaitGo])
  const holderId = await withdraw(0, 'Müller'.normalize('NFC'))
  const waiterId = await withdraw(1, 'Müller'.normalize('NFD'))
  await client.waitUntilAsleep(holderId)
  expect((await client.state(waiterId)).current.blockedBy).toBe(holderId)
})

test('a caller without the app takes the same mutex, and fails if the schema would change the key', async () => {
  const input = z.looseObject({ account: z.object({ id: z.string().toLowerCase() }) })
  const { client, withdraw } = await startWallet([awaitGo], { pipelineOptions: { input } })
  const caller = createOperations(client.createEngine(undefined))
  const start = async (id) =>
    (await caller.start({ owner: 'acme', transactionType: 'withdrawal', data: { account: { id } } })).metadata.txId
  const holderId = await withdraw(0, 'A')
  expect((await client.state(await start('a'))).current.blockedBy).toBe(holderId)
  expect((await client.result(await start('A'))).metadata).toMatchObject({
    status: 'failed',
    completionNote: expect.stringMatching(/mutex/),
  })
  await expect(start(undefined)).rejects.toMatchObject({ code: 'invalid_input' })
})

test('a start with startAt keeps its position, and does not run early', async () => {
  const { client, calls, withdraw } = await startWallet()
  const delayedId = await withdraw(0, 'a', { startAt: Date.now() + 3_600_000 })
  const laterId = await withdraw(1)
  await client.waitUntilAsleep(delayedId, 0)
  await client.advanceClock('61m')
  await client.waitForFinalStatus(laterId)
  expect(calls).toEqual([0, 1])
})

test("children take a mutex in item order, and one that needs its ancestor's is refused", async () => {
  const createFanOut = (pipeline) => ({ stepType: 'util/parallel', pipeline, over: 'items', onFailure: 'continue' })
  const otherPipelines = (withdrawal) => [
    createPipeline('batch', [createFanOut(withdrawal)]),
    createPipeline('locked', [{ stepType: 'util/branches', branches: { all: 'batch' } }], {
      mutex: { ...mutex, name: 'withdrawal' },
    }),
  ]
  const { client, calls } = await startWallet([], { otherPipelines })
  const items = createRange(20).map((index) => ({ account: { id: 'a' }, index }))
  expect((await client.runTransaction('locked', { account: { id: 'b' }, items })).metadata.status).toBe('success')
  expect(calls).toEqual(createRange(20))
  expect((await client.runTransaction('locked', { account: { id: 'a' }, items })).metadata).toMatchObject({
    status: 'failed',
    completionNote: expect.stringMatching(/items\[0\].*its ancestor holds/),
  })
  expect((await client.runTransaction('batch', { items: [items[0], {}] })).metadata.completionNote).toMatch(
    /items\[1\].*account\.id/,
  )
  expect(calls).toHaveLength(20)
})

test('a deploy may change or remove the mutex while transactions wait', async () => {
  const { client, withdraw, submit } = await startWallet([awaitGo])
  const txIds = [await withdraw(0, 'a', { externalId: 0 }), await withdraw(1)]
  await client.deploy({ pipelines: [createPipeline('withdrawal', [submit, awaitGo], { mutex: { by: 'wallet' } })] })
  expect(await withdraw(0, 'a', { externalId: 0 })).toBe(txIds[0])
  await expect(withdraw(2)).rejects.toMatchObject({ code: 'invalid_input' })
  await client.deploy({ pipelines: [createPipeline('withdrawal', [submit, awaitGo])] })
  txIds.push(await withdraw(2))
  for (const txId of txIds) await client.setSwitch(txId, 'go', 1)
  expect(await Promise.all(txIds.map(client.waitForFinalStatus))).toEqual(['success', 'success', 'success'])
})

test('a pipeline with a mutex cannot run inside another transaction', () => {
  const inner = createPipeline('inner', [awaitGo], { mutex })
  const outer = createPipeline('outer', [{ stepType: 'util/child-pipeline', pipeline: inner }])
  expect(() => defineApp({ pipelines: [outer] })).toThrow(/"inner" has a mutex/)
})

test('repairs at any moment give the mutex to one transaction at a time, in order', async () => {
  const events = []
  const record = (label) => createStep(label, (s) => (events.push(`${label} ${s.txId}`), s.succeeded()))
  const { client, withdraw } = await startWallet([record('begin'), awaitGo, record('end')])
  const { store } = client.engine
  const txIds = []
  for (const index of createRange(24)) txIds.push(await withdraw(index))
  async function repairTransaction(txId) {
    const shard = getTxShard(txId)
    await store.connection.send((redis) => redis.zadd(store.getKey(shard, 'repairs'), 0, txId), 5000)
    await store.call('workers/repair', shard, [])
  }
  for (const [index, txId] of txIds.entries()) {
    await client.waitUntilAsleep(txId)
    await client.setSwitch(txId, 'go', true)
    for (const laterId of txIds.slice(index + 1, index + 3)) await repairTransaction(laterId)
  }
  await client.waitForFinalStatus(txIds.at(-1))
  expect(events).toEqual(txIds.flatMap((txId) => [`begin ${txId}`, `end ${txId}`]))
  await waitUntil('no permit key remains', async () => (await listPermitKeys(client)).length === 0)
})
