import type { UnhandledEventFilter, UnhandledReason } from '../model/requests.ts'
import type { UnhandledEventRow, UnhandledEventRowPage } from './archive.ts'
import type { Database } from './database.ts'

interface SelectedRow {
  sequence: string
  id: string
  reason: UnhandledReason
  unhandled_time: string
  /** Null once the preceding rows have reached `maxBytes`. */
  event: string | null
}

export async function saveUnhandledEvent(database: Database, row: UnhandledEventRow): Promise<boolean> {
  // Unlike DO NOTHING, the no-op update returns the existing row, even if a concurrent statement inserted it.
  const { rows } = await database.query<{ id: string }>(
    `INSERT INTO {unhandledEvents} AS stored
       (id, deduplication_key, webhook, reason, tx_id, unhandled_time, event)
     VALUES ($1, $2, $3, $4, $5, $6, $7)
     ON CONFLICT (deduplication_key) DO UPDATE SET id = stored.id RETURNING id`,
    [row.id, row.deduplicationKey, row.webhook, row.reason, row.txId, row.unhandledTime, row.event],
  )
  return rows[0]!.id === row.id
}

export async function listUnhandledEvents(
  database: Database,
  { webhook, reason, cursor, limit }: UnhandledEventFilter,
  maxBytes: number,
): Promise<UnhandledEventRowPage> {
  const { rows } = await database.query<SelectedRow>(
    `SELECT sequence, id, reason, unhandled_time,
       CASE WHEN sum(octet_length(event)) OVER (ORDER BY sequence DESC) - octet_length(event) < $5 THEN event END AS event
     FROM (
       SELECT * FROM {unhandledEvents}
       WHERE ($1::text IS NULL OR webhook = $1) AND ($2::text IS NULL OR reason = $2)
         AND ($3::bigint IS NULL OR sequence < $3)
       ORDER BY sequence DESC LIMIT $4
     ) page
     ORDER BY sequence DESC`,
    [webhook, reason, cursor, limit + 1, maxBytes],
  )
  const page = rows.slice(0, limit).filter(({ event }) => event !== null)
  return {
    rows: page.map((row) => ({
      id: row.id,
      reason: row.reason,
      unhandledTime: Number(row.unhandled_time),
      event: row.event!,
    })),
    cursor: page.length < rows.length ? page.at(-1)!.sequence : null,
  }
}

/** Deletes up to `limit` events that became unhandled before `time`, and returns their count. */
export async function pruneUnhandledEvents(database: Database, time: number, limit: number): Promise<number> {
  const { rowCount } = await database.query(
    `DELETE FROM {unhandledEvents} WHERE sequence = ANY (ARRAY(
       SELECT sequence FROM {unhandledEvents} WHERE unhandled_time < $1 ORDER BY unhandled_time LIMIT $2
     ))`,
    [Math.floor(time), limit],
    { bulk: true },
  )
  return rowCount ?? 0
}
