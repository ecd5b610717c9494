-- $1 the txId to start after, $2 limit.
SELECT tx_id AS "txId", sequence, owner, external_id AS "externalId", status, webhook_status AS "webhookStatus",
  coalesce(refs, '{}') AS "references",
  completion_time IS NULL OR webhook_status IS NOT DISTINCT FROM 'pending'
    OR strpos(chr(31) || record, chr(31) || 'hook_phase' || chr(31)) > 0
    OR strpos(chr(31) || record, chr(31) || 'switchesUnread' || chr(31)) > 0 AS "hasWorkLeft"
FROM {transactions}
WHERE tx_id > $1
ORDER BY tx_id
LIMIT $2
