-- $1 the time before which they finished, $2 and $3 the completion time and txId of the root to start after, $4 limit.
-- It lists whole families, oldest first, and none with a member that is unfinished or too young. Children come before
-- their parent, so that a family which the limit cuts short is found again.
SELECT member.tx_id AS "txId", root.tx_id AS "rootId", root.completion_time AS "rootTime"
FROM (
  SELECT tx_id, completion_time FROM {transactions}
  WHERE is_root AND completion_time < $1 AND completion_time >= $2 AND (completion_time > $2 OR tx_id > $3)
  ORDER BY completion_time, tx_id
) root, LATERAL (
  WITH RECURSIVE family (tx_id, depth, is_expired) AS (
    SELECT root.tx_id, 0, true
    UNION ALL
    SELECT child.tx_id, depth + 1, child.is_expired FROM family, LATERAL (
      SELECT tx_id, coalesce(completion_time < $1, false) AS is_expired FROM {transactions}
      WHERE parent = family.tx_id OFFSET 0
    ) child
  )
  SELECT tx_id FROM family WHERE (SELECT bool_and(is_expired) FROM family) ORDER BY depth DESC
) member
LIMIT $4
