// The SQL that depends on the archive's schema.
import type { Pool } from 'pg'
import { getTables } from '../../../../dist/shared/postgres/tables.js'

const table = getTables('txyard').transactions

/** Synthetic row n has a start time of n seconds before this. */
export const syntheticBaseTime = Date.UTC(2026, 0, 1)

const insertSyntheticRowsSql = `
  INSERT INTO ${table}
    (sequence, completion_time, is_root, tx_id, owner, external_id, transaction_type, status, record)
  SELECT real.sequence, copy.time, true, copy.id, copy.owner, copy.external_id, real.transaction_type, copy.status,
    replace(replace(replace(replace(real.record, real.tx_id, copy.id), real.owner, copy.owner),
      real.external_id, copy.external_id), real.status, copy.status)
  FROM (SELECT * FROM ${table} ORDER BY tx_id DESC LIMIT 1) real, (
    SELECT ${syntheticBaseTime} - n * 1000 AS time,
      'tx-' || lpad(to_hex(${syntheticBaseTime} - n * 1000), 11, '0') || '00000' || left(md5(n::text), 24) AS id,
      'owner-' || n % 1000 AS owner, 'old-' || n AS external_id,
      CASE WHEN n % 1001 = 0 THEN 'failed' ELSE 'success' END AS status
    FROM generate_series($2::bigint, $1::bigint, -1) n) copy`

/**
 * Inserts copies `first` to `last` of the newest row, because running that many transactions would take minutes. Row n
 * has owner `owner-<n % 1000>` and externalId `old-<n>`, and has failed if n is a multiple of 1,001.
 */
export async function insertSyntheticRows(database: Pool, first: number, last: number): Promise<void> {
  await database.query(insertSyntheticRowsSql, [first, last])
  await database.query(`VACUUM ANALYZE ${table}`)
  await database.query('CHECKPOINT')
}

export async function countArchivedRows(database: Pool, status: string): Promise<number> {
  const { rows } = await database.query<{ count: string }>(`SELECT count(*) FROM ${table} WHERE status = $1`, [status])
  return Number(rows[0]!.count)
}

/** Includes the indexes. */
export async function readArchiveBytes(database: Pool): Promise<number> {
  const { rows } = await database.query<{ bytes: string }>('SELECT pg_total_relation_size($1) AS bytes', [table])
  return Number(rows[0]!.bytes)
}
