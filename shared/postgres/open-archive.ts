import type { ApiKey } from '../model/requests.ts'
import type { Archive, ExpiredRow, ScannedRow } from './archive.ts'
import { type ArchiveOptions, Database } from './database.ts'
import { listSummaries, readRecords, readSummaries } from './read.ts'
import { sqlSources } from './sql.generated.ts'
import { listUnhandledEvents, pruneUnhandledEvents, saveUnhandledEvent } from './unhandled-events.ts'

export type { ArchiveOptions }

const bulk = { bulk: true }

/** Connects, and migrates the tables, on first use. The driver gives a `bigint` column as a string. */
export function openArchive(options: ArchiveOptions): Archive {
  const database = new Database(options)

  /** OFFSET 0 keeps the planner from scanning the primary key in search of the first match. */
  async function findNewest(condition: string, values: unknown[]): Promise<string | undefined> {
    const text = `SELECT max(tx_id) AS tx_id FROM (SELECT tx_id FROM {transactions} WHERE ${condition} OFFSET 0) matches`
    return (await database.query<{ tx_id: string | null }>(text, values)).rows[0]?.tx_id ?? undefined
  }

  return {
    async save({ shard, saveNumber, confirmedSaveCount, rows }) {
      const values = [shard, saveNumber, confirmedSaveCount, rows]
      type Row = { committed_count: string; superseded_ids: string[] }
      const [saved] = (await database.query<Row>(sqlSources['queries/save'], values, bulk)).rows
      return saved && { committedCount: Number(saved.committed_count), supersededIds: saved.superseded_ids }
    },

    async readSaveCounters(shard) {
      const text = 'SELECT committed_count, highest_number FROM {saves} WHERE shard = $1'
      const [row] = (await database.query<{ committed_count: string; highest_number: string }>(text, [shard])).rows
      return { committedCount: Number(row?.committed_count ?? 0), highestNumber: Number(row?.highest_number ?? 0) }
    },

    readRecords: (txIds, maxBytes) => readRecords(database, txIds, maxBytes),
    readSummaries: (txIds) => readSummaries(database, txIds),
    listSummaries: (filter, maxBytes) => listSummaries(database, filter, maxBytes),

    async readSequences(txIds) {
      const text = 'SELECT tx_id, sequence FROM {transactions} WHERE tx_id = ANY ($1)'
      const { rows } = await database.query<{ tx_id: string; sequence: string }>(text, [txIds])
      return new Map(rows.map((row) => [row.tx_id, Number(row.sequence)]))
    },

    async scan(afterId, limit) {
      type Row = Omit<ScannedRow, 'sequence'> & { sequence: string }
      const { rows } = await database.query<Row>(sqlSources['queries/scan'], [afterId, limit], bulk)
      return rows.map((row) => ({ ...row, sequence: Number(row.sequence) }))
    },

    findExternalId: (owner, externalId) => findNewest('external_id = $1 AND owner = $2', [externalId, owner]),
    findReference: (reference) => findNewest('refs IS NOT NULL AND refs @> ARRAY[$1::text]', [reference]),

    async listExpired(beforeTime, after, limit) {
      const values = [Math.floor(beforeTime), after?.rootTime ?? 0, after?.rootId ?? '', limit]
      return (await database.query<ExpiredRow>(sqlSources['queries/list-expired'], values, bulk)).rows
    },

    async deleteTransactions(txIds, beforeTime) {
      const text = 'DELETE FROM {transactions} WHERE tx_id = ANY ($1) AND completion_time < $2'
      await database.query(text, [txIds, Math.floor(beforeTime)], bulk)
    },

    saveUnhandledEvent: (row) => saveUnhandledEvent(database, row),
    listUnhandledEvents: (filter, maxBytes) => listUnhandledEvents(database, filter, maxBytes),
    pruneUnhandledEvents: (beforeTime, limit) => pruneUnhandledEvents(database, beforeTime, limit),

    async isEmpty() {
      return (await database.query('SELECT FROM {transactions} LIMIT 1')).rowCount === 0
    },

    async savePlans(plans) {
      const entries = [...plans].toSorted(([a], [b]) => (a < b ? -1 : 1))
      await database.query(
        `INSERT INTO {plans} AS stored SELECT * FROM unnest($1::text[], $2::text[])
         ON CONFLICT (id) DO UPDATE SET plan = excluded.plan WHERE stored.plan <> excluded.plan`,
        [entries.map(([id]) => id), entries.map(([, plan]) => plan)],
        bulk,
      )
    },

    async listPlans() {
      const { rows } = await database.query<{ id: string; plan: string }>('SELECT id, plan FROM {plans}')
      return new Map(rows.map(({ id, plan }) => [id, plan]))
    },

    async saveKey({ id, hash, owner, name, createdTime }) {
      await database.query(
        `INSERT INTO {keys} VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (id) DO UPDATE SET hash = $2, owner = $3, name = $4, created_time = $5`,
        [id, hash, owner, name, createdTime],
      )
    },

    async deleteKey(id) {
      await database.query('DELETE FROM {keys} WHERE id = $1', [id])
    },

    async listKeys() {
      const text = 'SELECT id, hash, owner, name, created_time AS "createdTime" FROM {keys} ORDER BY created_time, id'
      return (await database.query<ApiKey>(text)).rows
    },

    close: () => database.close(),
  }
}
