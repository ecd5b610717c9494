import { expect, test } from 'vitest'
import { inspectStores } from '../../../shared/recovery/invariants.ts'
import { getScript, listScriptNames } from '../../../shared/redis/script-source.ts'
import { awaitGo, createPipeline, createStep, startTestEngine } from '../../support/engine.ts'
import { createTestRedisOptions } from '../../support/servers.ts'

const pass = createStep('pass', (s) => s.succeeded())
const throttle = { concurrency: 5 }
const definition = { pipelines: [createPipeline('echo', [pass]), createPipeline('go', [awaitGo], { throttle })] }

test('Redis compiles every script', async () => {
  const { store } = (await startTestEngine(definition)).engine
  for (const name of listScriptNames()) {
    const { source, sha } = getScript(name)
    expect(await store.connection.send((redis) => redis.script('LOAD', source), 5000), name).toBe(sha)
  }
})

/** Gives `name` a wrong type, so that each command on it raises an error, until the result is called. */
async function corruptKey({ engine: { store } }, name) {
  const key = store.getKey(0, name)
  await store.connection.send((redis) => redis.set(key, 'corrupt'), 1000)
  return () => store.connection.send((redis) => redis.del(key), 1000)
}

test('an error in one item of a batch fails no other item', async () => {
  const client = await startTestEngine(definition, { redis: { ...createTestRedisOptions(), shards: 1 } })
  const txIds = await Promise.all([1, 2, 3].map(() => client.startTransaction('go')))
  await Promise.all(txIds.map((txId) => client.waitUntilAsleep(txId)))
  await corruptKey(client, txIds[1])
  const results = await Promise.allSettled(txIds.map((txId) => client.setSwitch(txId, 'go', 1)))
  expect(results.map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'fulfilled'])
  expect(await client.waitForFinalStatus(txIds[0])).toBe('success')
  expect(await client.waitForFinalStatus(txIds[2])).toBe('success')
})

test.each(['partitions:steps:master:new', 'queue:steps:master:new|acme', 'live', 'pool:steps:master'])(
  'starts that are acknowledged while the key %s raises errors are reindexed, and finish',
  async (name) => {
    const client = await startTestEngine(definition, { redis: { ...createTestRedisOptions(), shards: 1 } })
    const fixKey = await corruptKey(client, name)
    const txIds = await Promise.all(['echo', 'echo', 'echo'].map((type) => client.startTransaction(type)))
    expect(client.logs).toContainEqual(expect.objectContaining({ error: expect.stringContaining('WRONGTYPE') }))
    await fixKey()
    await client.advanceClock('1m')
    expect(await Promise.all(txIds.map(client.waitForFinalStatus))).toEqual(['success', 'success', 'success'])
    expect((await inspectStores(client.engine, { withoutArchive: true })).faults).toEqual([])
  },
)
