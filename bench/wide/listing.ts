import assert from 'node:assert/strict'
import { runConcurrently } from '../harness/load.ts'
import type { ListFilter } from '../systems/txyard/client.ts'
import { insertSyntheticRows, syntheticBaseTime } from '../systems/txyard/internals/archive.ts'
import { defineWideCase } from './fixture.ts'

const limit = 50

function buildQueries(rowCount: number): Record<string, [filter: ListFilter, matchCount: number]> {
  return {
    newest: [{}, limit],
    'one owner': [{ owner: 'owner-0' }, Math.floor(rowCount / 1000)],
    'rare status': [{ status: 'failed' }, Math.floor(rowCount / 1001)],
    'no match': [{ owner: 'owner-0', status: 'cancelled' }, 0],
    externalId: [{ externalId: `old-${rowCount}` }, 1],
    oldest: [{ to: new Date(syntheticBaseTime - (rowCount - limit) * 1000).toISOString() }, limit],
  }
}

export const listingCase = defineWideCase(`an item is a page of ${limit}`, async (startFixture) => {
  await using scope = new AsyncDisposableStack()
  const fixture = await startFixture(scope)
  let insertedCount = 0
  for (const rowCount of [100_000, 1_000_000].map(fixture.scaleCount)) {
    await insertSyntheticRows(fixture.database, insertedCount + 1, rowCount)
    insertedCount = rowCount
    for (const [name, [filter, matchCount]] of Object.entries(buildQueries(rowCount))) {
      for (const transport of fixture.selectTransports('connect', 'http', 'cli')) {
        const pageCount = transport === 'cli' ? 1 : 10
        await fixture.measureTask(`${rowCount} rows, ${name}`, transport, pageCount, (client) =>
          runConcurrently(pageCount, 1, async () => {
            const { transactions } = await client.listTransactions({ ...filter, limit })
            assert.equal(transactions.length, Math.min(matchCount, limit))
          }),
        )
      }
    }
  }
})
