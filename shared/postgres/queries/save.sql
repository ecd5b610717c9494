-- $1 shard, $2 save number, $3 how many saves Redis has had confirmed, $4 rows as model/archive-row.ts encodes them.
-- It stores nothing, and returns no row, if Postgres has committed fewer saves than $3.
WITH counter AS (
  INSERT INTO {saves} AS stored
  SELECT $1::integer, 1, $2::bigint WHERE $3::bigint = 0 OR EXISTS (SELECT FROM {saves} WHERE shard = $1)
  ON CONFLICT (shard) DO UPDATE
  SET committed_count = stored.committed_count + 1, highest_number = greatest(stored.highest_number, $2)
  WHERE stored.committed_count >= $3
  RETURNING committed_count
), incoming AS (
  -- One statement may change a row only once.
  SELECT DISTINCT ON (columns[1] COLLATE "C") columns[1] COLLATE "C" AS tx_id, columns[2]::bigint AS sequence, columns
  FROM (
    SELECT string_to_array(unnest(string_to_array($4::text COLLATE "C", chr(30))), chr(29), '') AS columns FROM counter
  ) split
  ORDER BY columns[1] COLLATE "C", columns[2]::bigint DESC
), saved AS (
  INSERT INTO {transactions} AS stored (
    tx_id, sequence, completion_time, owner, external_id, transaction_type, status, parent, is_root, webhook_status,
    refs, summary, record
  )
  SELECT
    tx_id, sequence, columns[3]::bigint, columns[4], columns[5], columns[6], columns[7], columns[8],
    columns[9]::boolean, columns[10], string_to_array(columns[11], chr(31)), columns[12], columns[13]
  FROM incoming
  ON CONFLICT (tx_id) DO UPDATE
  SET sequence = excluded.sequence, completion_time = excluded.completion_time, status = excluded.status,
    is_root = excluded.is_root, webhook_status = excluded.webhook_status, refs = excluded.refs,
    summary = excluded.summary, record = excluded.record, format = excluded.format
  -- A final status is never overwritten. Only a successful child is reopened, by its parent's rollback.
  WHERE stored.sequence < excluded.sequence
    AND (stored.completion_time IS NULL OR stored.status = excluded.status
      OR stored.parent IS NOT NULL AND stored.status = 'success')
  RETURNING tx_id
)
SELECT committed_count, ARRAY(
  SELECT tx_id FROM incoming
  WHERE tx_id NOT IN (SELECT tx_id FROM saved)
    AND sequence IS DISTINCT FROM (SELECT sequence FROM {transactions} stored WHERE stored.tx_id = incoming.tx_id)
) AS superseded_ids
FROM counter
