import { expect, test } from 'vitest'
import { computeDigest } from '../../../shared/model/ids.ts'
import { claimReference, releaseReference } from '../../../shared/redis/scripts/events.ts'
import { findByDigest } from '../../../shared/redis/scripts/transactions.ts'
import { awaitGo, createPipeline, startTestEngine } from '../../support/engine.ts'
import { createTestRedisOptions } from '../../support/servers.ts'

test('every fingerprint is found after its bucket has split twice, and no other is', async () => {
  const redis = { ...createTestRedisOptions(), shards: 1 }
  const { store } = (await startTestEngine({ pipelines: [createPipeline('go', [awaitGo])] }, { redis })).engine
  const createDigests = (offset) =>
    Array.from({ length: 6000 }, (_, index) => `ab${computeDigest(`${offset + index}`).slice(2)}`)
  async function findStatuses(digests) {
    const results = await Promise.all(digests.map((digest) => findByDigest(store, 0, 'references', digest)))
    return new Set(results.map(({ status }) => status))
  }
  await Promise.all(createDigests(0).map((digest) => claimReference(store, digest, 'tx')))
  await Promise.all(createDigests(0).map((digest) => releaseReference(store, digest, 'tx')))

  expect(await findStatuses(createDigests(0))).toEqual(new Set(['lookup']))
  expect(await findStatuses(createDigests(6000))).toEqual(new Set(['none']))
  expect(await store.connection.send((client) => client.get(store.getKey(0, 'fingerprints:ab7')), 1000)).toBe('x')
})
