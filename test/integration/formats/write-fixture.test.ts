// Writes the fixture of the current format. Once a format has been released, its fixture must never be written again.
//   WRITE_FIXTURE=1 npx vitest run test/integration/formats/write-fixture && npx prettier --write test/integration/formats
import { writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { expect, onTestFinished, test } from 'vitest'
import { deliverEvent } from '../../../shared/operations/events.ts'
import { saveKey } from '../../../shared/operations/keys.ts'
import { inspectStores } from '../../../shared/recovery/invariants.ts'
import { storeFormat } from '../../../shared/model/constants.ts'
import { startServer } from '../../e2e/deployed/listen.ts'
import { startTestEngine } from '../../support/engine.ts'
import { createTestRedisOptions, waitUntil } from '../../support/servers.ts'
import { edgeCaseData, createFixtureApp, fixtureKey } from './app.ts'
import { dumpFixture } from './fixture.ts'

test.runIf(process.env.WRITE_FIXTURE)('writes the fixture', async () => {
  const receiver = await startServer(createServer((_, response) => response.writeHead(500).end()))
  onTestFinished(() => receiver.close())
  let mayArchive = true
  const shouldInvoke = ({ pool, nodeGroup }) => nodeGroup !== 'other' && (mayArchive || pool !== 'archiver')
  const client = await startTestEngine(createFixtureApp(true), {
    redis: { ...createTestRedisOptions(), shards: 2 },
    shouldInvoke,
  })
  const startNamed = (type, externalId, data = {}, metadata = {}) =>
    client.startTransaction(type, data, { externalId, ...metadata })
  await saveKey(client.engine, fixtureKey)

  const oldIds = [
    await startNamed('succeeds', 'archived', edgeCaseData),
    await startNamed('fails', 'failed'),
    await startNamed('waits', 'deep'),
    await startNamed('naps', 'deep timer'),
  ]
  await Promise.all([
    client.waitForFinalStatus(oldIds[0]),
    client.waitForFinalStatus(oldIds[1]),
    client.waitUntilAsleep(oldIds[2]),
    client.waitUntilAsleep(oldIds[3]),
  ])
  await client.advanceClock('2h')
  await client.waitUntilArchived(oldIds[2])
  await client.waitUntilArchived(oldIds[3])
  await client.advanceClock('2h')
  await Promise.all(oldIds.map(client.waitUntilArchived))
  await deliverEvent(client.engine, 'psp', { reference: 'ref:archived', switch: 'late', value: 1 })
  await waitUntil('the event is unhandled', async () => (await client.listUnhandledEvents()).events.length === 1)
  mayArchive = false
  await client.setSwitch(oldIds[2], 'other', 1, { eventId: 'seen' })

  await client.waitForFinalStatus(await startNamed('aborts', 'aborted'))
  await client.waitForFinalStatus(await startNamed('sticks', 'stuck'))
  await client.waitUntilAsleep(await startNamed('waits', 'sleeping'))
  const cancelled = await startNamed('waits', 'cancelled')
  await client.waitUntilAsleep(cancelled)
  await client.cancel(cancelled)
  await client.waitForFinalStatus(cancelled)
  await client.waitForState(
    await startNamed('succeeds', 'undelivered', {}, { webhook: receiver.url }),
    (s) => s.webhook.retryCount === 1,
  )
  await client.waitUntilAsleep(await startNamed('family', 'parent', { items: [{}, {}] }))
  await waitUntil('the children sleep', async () => (await client.stats()).counts.sleeping === 6)
  await client.waitForState(await startNamed('hangs', 'running'), (state) => state.progressReport === 'called')
  await deliverEvent(client.engine, 'psp', { reference: 'ref:queued', switch: 'go', value: 'held' })

  await startNamed('elsewhere', 'queued')
  expect((await inspectStores(client.engine, { isQuiet: true })).faults).toEqual([])
  writeFileSync(
    new URL(`format-${storeFormat}.json`, import.meta.url),
    await dumpFixture(client, new URL(receiver.url).host),
  )
})
