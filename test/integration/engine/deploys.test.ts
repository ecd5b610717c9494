import { expect, test } from 'vitest'
import { z } from 'zod'
import { cancel } from '../../../shared/operations/control.ts'
import { setSwitch } from '../../../shared/operations/switches.ts'
import { inspectStores } from '../../../shared/recovery/invariants.ts'
import { awaitGo, createBarrier, createPipeline, createStep, startTestEngine } from '../../support/engine.ts'
import { waitUntil } from '../../support/servers.ts'

const pass = createStep('pass', (s) => s.succeeded())

test.each([
  [
    'tightens the schema',
    [createPipeline('pay', [pass], { input: z.object({ currency: z.string() }) })],
    'invalid_input',
  ],
  ['removes the pipeline', [createPipeline('other', [pass])], 'unknown_transaction_type'],
])('a repeated start is recognized after a deploy %s', async (_, pipelines, expectedCode) => {
  const settings = { evictAfter: 0 }
  const client = await startTestEngine({ settings, pipelines: [createPipeline('pay', [pass])] })
  const startPayment = (externalId, amount = 1) => client.startTransaction('pay', { amount }, { externalId })
  const txId = await startPayment('first')
  await client.waitUntilArchived(txId)
  await client.deploy({ settings, pipelines })
  expect(await startPayment('first')).toBe(txId)
  await expect(startPayment('second')).rejects.toMatchObject({ code: expectedCode })
  await expect(startPayment('first', 2)).rejects.toThrow()
})

test("a removed pipeline's sleepers keep their owner's rights, and their onComplete waits for a deploy", async () => {
  const completedIds = []
  const onComplete = ({ metadata }) => void completedIds.push(metadata.txId)
  const removed = createPipeline('removed', [awaitGo], { clientSwitches: ['go'], cancellable: true, onComplete })
  const pipelines = [createPipeline('other', [awaitGo])]
  const client = await startTestEngine({ pipelines: [removed] })
  const txIds = [await client.startTransaction('removed'), await client.startTransaction('removed')]
  await Promise.all(txIds.map((txId) => client.waitUntilAsleep(txId)))
  await client.deploy({ pipelines })

  await setSwitch(client.engine, txIds[0], { name: 'go', value: 1 }, { owner: 'acme' })
  await cancel(client.engine, txIds[1], { owner: 'acme' })
  expect(await Promise.all(txIds.map(client.waitForFinalStatus))).toEqual(['success', 'cancelled'])
  const isLogged = (txId) => client.logs.some(({ id, error }) => id === txId && /"removed"/.test(error?.message))
  await waitUntil('both hooks have failed', () => txIds.every(isLogged))
  await client.deploy({ pipelines, childPipelines: [removed] })
  await client.advanceClock('1m')
  await waitUntil('both hooks have run', () => txIds.every((txId) => completedIds.includes(txId)))
})

const throttles = {
  none: undefined,
  concurrency: { concurrency: 1 },
  'concurrency by owner': { concurrency: 1, by: 'owner' },
  rate: { rate: 1000, per: '1s' },
  'rate by owner': { rate: 1000, per: '1s', by: 'owner' },
}
const throttleChanges = ['concurrency', 'concurrency by owner'].flatMap((from) =>
  Object.keys(throttles).flatMap((to) => (from === to ? [] : [[from, to]])),
)

test.each(throttleChanges)('a throttle changes from %s to %s with work waiting', async (from, to) => {
  const barrier = createBarrier()
  const step = createStep('work', (s) => barrier.pass().then(() => s.succeeded()))
  const createDefinition = (name) => ({ pipelines: [createPipeline('work', [step], { throttle: throttles[name] })] })
  const client = await startTestEngine(createDefinition(from))
  const startAll = () =>
    Promise.all(
      ['acme', 'globex', 'acme', 'globex', 'acme'].map((owner) => client.startTransaction('work', {}, {}, owner)),
    )
  const txIds = await startAll()
  await barrier.reached
  await client.deploy(createDefinition(to))
  txIds.push(...(await startAll()))
  barrier.open()
  expect(new Set(await Promise.all(txIds.map(client.waitForFinalStatus)))).toEqual(new Set(['success']))
  expect(client.logs.filter(({ level }) => level === 'error')).toEqual([])
  expect((await inspectStores(client.engine, { withoutArchive: true })).faults).toEqual([])
})
