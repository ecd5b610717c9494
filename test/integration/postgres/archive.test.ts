import * as fc from 'fast-check'
import pg from 'pg'
import { expect, onTestFinished, test } from 'vitest'
import { openArchive } from '../../../shared/postgres/open-archive.ts'
import { getSummaryValues } from '../../../shared/model/summary.ts'
import { createNamespace, getTestDatabaseUrl } from '../../support/servers.ts'
import { createRecord, formatTxId, saveRecords, unfiltered } from './rows.ts'

async function openTestArchive(namespace = createNamespace()) {
  const archive = openArchive({ url: await getTestDatabaseUrl(), namespace })
  onTestFinished(() => archive.close())
  return archive
}

const listIds = async (archive) =>
  [...(await archive.listSummaries(unfiltered, Infinity)).summaries.keys()].toReversed()
const readSequences = async (archive, indexes) => {
  const sequences = await archive.readSequences(indexes.map(formatTxId))
  return indexes.map((index) => sequences.get(formatTxId(index)))
}

test('text is read as it was saved, in its own namespace', async () => {
  const [archive, other] = [await openTestArchive(), await openTestArchive()]
  const txOutput = `{"a":"\\u0000\\ud800","b":"😀 ü \\\\ ' \\" {NULL}"}\n${'x'.repeat(2 ** 20)}`
  const externalId = `a"b,{c}\\'😀`
  const record = createRecord(1, {
    txOutput,
    externalId,
    [`reference:${externalId}`]: 'added',
    'reference:NULL': 'added',
  })
  await saveRecords(archive, [record])
  expect(await archive.readRecords([formatTxId(1), formatTxId(2)], 10)).toEqual([record])
  expect(await archive.findExternalId('acme', externalId)).toBe(formatTxId(1))
  expect(await archive.findExternalId('other', externalId)).toBeUndefined()
  expect(await archive.findReference(externalId)).toBe(formatTxId(1))
  expect(await archive.findReference('NULL')).toBe(formatTxId(1))
  expect(await archive.isEmpty()).toBe(false)
  expect(await other.isEmpty()).toBe(true)
})

test('a record of any length is read with its summary, whichever record it replaces', async () => {
  const archive = await openTestArchive()
  // Around the length from which a summary is stored.
  const lengths = [0, 300, 1200, 1400, 50_000]
  for (const [sequenceOfUpdate, order] of [lengths, lengths.toReversed()].entries()) {
    const records = order.map((length, index) =>
      createRecord(index, {
        sequenceOfUpdate,
        txOutput: JSON.stringify('😀 '.repeat(length)),
        last: index % 2 ? '' : ' ',
      }),
    )
    await saveRecords(archive, records)
    const txIds = records.map((record) => record.get('txId'))
    const summaries = new Map(records.map((record) => [record.get('txId'), getSummaryValues(record)]))
    expect(await archive.readRecords(txIds, Infinity)).toEqual(records)
    expect(await archive.readSummaries(txIds)).toEqual(summaries)
    expect((await archive.listSummaries(unfiltered, Infinity)).summaries).toEqual(summaries)
  }
})

test('only a higher sequence is stored', async () => {
  const archive = await openTestArchive()
  await saveRecords(
    archive,
    [1, 2, 3].map((index) => createRecord(index, { sequenceOfUpdate: 5 })),
  )
  const records = [
    [1, 4],
    [2, 5],
    [3, 7],
    [3, 6],
    [4, 1],
  ].map(([index, sequenceOfUpdate]) => createRecord(index, { sequenceOfUpdate }))
  expect(await saveRecords(archive, records)).toEqual({ committedCount: 2, supersededIds: [formatTxId(1)] })
  expect(await readSequences(archive, [1, 2, 3, 4])).toEqual([5, 5, 7, 1])
})

test('a final status is never overwritten, except that of a successful child', async () => {
  const archive = await openTestArchive()
  const parent = formatTxId(9)
  await saveRecords(archive, [
    createRecord(1, { status: 'cancelled' }),
    createRecord(2),
    createRecord(3, { parent, status: 'failed' }),
    createRecord(4, { parent }),
  ])
  const { supersededIds } = await saveRecords(archive, [
    createRecord(1, { sequenceOfUpdate: 9 }),
    createRecord(2, { sequenceOfUpdate: 9, status: 'sleeping', completionTime: undefined }),
    createRecord(3, { sequenceOfUpdate: 9, parent }),
    createRecord(4, { sequenceOfUpdate: 9, parent, status: 'cancelled' }),
  ])
  expect(supersededIds.toSorted()).toEqual([1, 2, 3].map(formatTxId))
  expect(await readSequences(archive, [1, 2, 3, 4])).toEqual([1, 1, 1, 9])
})

test('a save stores nothing if Postgres has committed fewer saves than Redis has had confirmed', async () => {
  const archive = await openTestArchive()
  expect(await saveRecords(archive, [createRecord(1)], { confirmedSaveCount: 1 })).toBeUndefined()
  await saveRecords(archive, [createRecord(2)], { saveNumber: 7 })
  expect(await saveRecords(archive, [createRecord(3)], { saveNumber: 8, confirmedSaveCount: 2 })).toBeUndefined()
  expect(await listIds(archive)).toEqual([formatTxId(2)])
  expect(await archive.readSaveCounters(0)).toEqual({ committedCount: 1, highestNumber: 7 })
})

test('a reference finds the newest transaction that added it', async () => {
  const archive = await openTestArchive()
  await saveRecords(archive, [
    createRecord(1, { 'reference:a': 'added', 'reference:b': 'added' }),
    createRecord(2, { 'reference:a': 'added' }),
    createRecord(3, { 'reference:c': 'refused' }),
  ])
  expect(await archive.findReference('a')).toBe(formatTxId(2))
  expect(await archive.findReference('b')).toBe(formatTxId(1))
  expect(await archive.findReference('c')).toBeUndefined()
})

test('reads stop at about maxBytes', async () => {
  const archive = await openTestArchive()
  const records = [1, 2, 3, 4].map((index) => createRecord(index, { txOutput: 'é'.repeat(500) }))
  await saveRecords(archive, records)
  expect(await archive.readRecords([1, 2, 3, 4].map(formatTxId), 1500)).toEqual(records.slice(0, 2))
  expect(await archive.listSummaries(unfiltered, 0)).toMatchObject({ summaries: { size: 1 }, hasMore: true })
  expect(await archive.listSummaries(unfiltered, 4000)).toMatchObject({ summaries: { size: 4 }, hasMore: false })
})

test('every mix of filters lists what a scan would', async () => {
  const archive = await openTestArchive()
  const fields = {
    owner: fc.constantFrom('acme', 'Acme', 'b'),
    transactionType: fc.constantFrom('payment', 'Payout', 'a/b'),
    status: fc.constantFrom('success', 'failed', 'sleeping'),
    parent: fc.constantFrom(formatTxId(1), formatTxId(2)),
    externalId: fc.constantFrom('x', 'y'),
    webhookStatus: fc.constantFrom('delivered', 'failed'),
  }
  const arbitrary = fc.record(fields, { requiredKeys: ['owner', 'transactionType', 'status'] })
  const rows = (await Array.fromAsync(await fc.sample(arbitrary, { seed: 1, numRuns: 300 }))).map((sample, index) => ({
    ...sample,
    txId: formatTxId(index),
  }))
  await saveRecords(
    archive,
    rows.map((sample, index) => createRecord(index, { ...sample, webhook_status: sample.webhookStatus })),
  )
  for (const [mask, values] of (
    await Array.fromAsync(await fc.sample(fc.record(fields), { seed: 2, numRuns: 64 }))
  ).entries()) {
    const chosen = Object.entries(values).filter((_, bit) => mask & (1 << bit))
    const range = { fromId: formatTxId(mask), beforeId: formatTxId(300 - mask), limit: 7 }
    const expected = rows
      .filter((each) => each.txId >= range.fromId && each.txId < range.beforeId)
      .filter((each) => chosen.every(([key, value]) => each[key as keyof typeof fields] === value))
      .toReversed()
    const page = await archive.listSummaries({ ...Object.fromEntries(chosen), ...range }, Infinity)
    expect([...page.summaries.keys()]).toEqual(expected.slice(0, 7).map(({ txId }) => txId))
    expect(page.hasMore).toBe(expected.length > 7)
  }
})

test('pruning deletes whole, finished families and orphans no child', async () => {
  const archive = await openTestArchive()
  const unfinished = { status: 'sleeping', completionTime: undefined }
  const kept = [
    createRecord(1, unfinished),
    createRecord(2, { parent: formatTxId(1) }),
    createRecord(3),
    createRecord(4, { parent: formatTxId(3) }),
    createRecord(5, { parent: formatTxId(4), ...unfinished }),
    createRecord(6, { parent: formatTxId(99) }),
    createRecord(7, { completionTime: '2000' }),
  ]
  await saveRecords(archive, [
    ...kept,
    createRecord(10),
    createRecord(11, { parent: formatTxId(10) }),
    createRecord(12, { parent: formatTxId(11) }),
    createRecord(13, { parent: formatTxId(10) }),
    createRecord(14),
  ])
  const counts = []
  for (let call = 0; call < 4; call++) {
    const txIds = (await archive.listExpired(2000, undefined, 2)).map(({ txId }) => txId)
    await archive.deleteTransactions(txIds, 2000)
    counts.push(txIds.length)
  }
  expect(counts).toEqual([2, 2, 1, 0])
  expect(await listIds(archive)).toEqual(kept.map((record) => record.get('txId')))
})

test('plans and keys are kept', async () => {
  const archive = await openTestArchive()
  const plans = new Map([['a', '{"steps":["\\u0000"]}']])
  await archive.savePlans(plans)
  await archive.savePlans(plans.set('b', '[]'))
  expect(await archive.listPlans()).toEqual(plans)
  const key = { id: 'k1', hash: 'ab', owner: null, name: 'ops', createdTime: '2027-01-01T00:00:00.000Z' }
  for (const each of [key, key, { ...key, id: 'k2', owner: 'acme' }]) await archive.saveKey(each)
  await archive.deleteKey('k2')
  expect(await archive.listKeys()).toEqual([key])
})

test('archivers that start together migrate once, and their overlapping batches are all stored', async () => {
  const namespace = createNamespace()
  const archivers = await Promise.all([1, 2, 3, 4].map(() => openTestArchive(namespace)))
  const numbers = Array.from({ length: 150 }, (_, index) => index)
  await Promise.all(
    archivers.map(async (archive, archiverIndex) => {
      for (let round = 0; round < 3; round++) {
        const order = archiverIndex % 2 ? numbers : numbers.toReversed()
        await saveRecords(
          archive,
          order.map((index) => createRecord(index, { sequenceOfUpdate: round * 4 + archiverIndex })),
        )
      }
    }),
  )
  expect(await readSequences(archivers[0], numbers)).toEqual(numbers.map(() => 11))
})

test('a later migration is used as it is, and a newer format is refused', async () => {
  const namespace = createNamespace()
  const warm = await openTestArchive(namespace)
  await saveRecords(warm, [createRecord(1)])
  const client = new pg.Client(await getTestDatabaseUrl())
  await client.connect()
  onTestFinished(() => client.end())

  await client.query(`UPDATE txyard_${namespace}.version SET migration = migration + 1`)
  expect(await listIds(await openTestArchive(namespace))).toEqual([formatTxId(1)])
  await client.query(`UPDATE txyard_${namespace}.version SET format = 3, migration = 0`)
  await expect(saveRecords(await openTestArchive(namespace), [createRecord(2)])).rejects.toMatchObject({
    code: 'misconfigured',
    message: expect.stringContaining('format 3'),
  })
})

test('a NUL in a filter is a bad request, after which the archive still responds', async () => {
  const archive = await openTestArchive()
  await expect(archive.listSummaries({ ...unfiltered, transactionType: 'a\0' }, 1)).rejects.toMatchObject({
    code: 'invalid_request',
  })
  expect(await archive.isEmpty()).toBe(true)
})
