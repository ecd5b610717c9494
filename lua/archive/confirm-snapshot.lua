#!lua flags=allow-oom
-- Postgres holds this sequence of a transaction. If it is still the latest, a finished transaction with nothing left
-- to deliver is scheduled for eviction, and any other is offloaded: Redis keeps only its resident fields.
--
-- Item     txId, sequence, the bytes of its resident switches, and a list of field names. The list is empty to evict.
--          Otherwise it has the fields to keep; or, with more than `singleReadBytes` resident, those to delete.
-- Result   'ok' | 'changed'
local archiving = require('includes/archiving')
local call = require('includes/call')
local counters = require('includes/counters')
local keys = require('includes/keys')
local lifecycle = require('includes/lifecycle')
local record = require('includes/record')
local transaction = require('includes/transaction')
local writes = require('includes/writes')

-- A sleeper is restored up to this long before its wake time, so that its timer need not wait for Postgres.
local MAX_RESTORE_LEAD_MS = 5000
local FIELDS = { 'sequenceOfUpdate', 'evictedSequence', 'status', 'owner', 'size', 'externalDigest', 'retry_wakeTime' }

local function offload(tx, residentBytes, names)
  if residentBytes > CONSTANTS.singleReadBytes then
    writes.runChunked('HDEL', tx.key, names)
  else
    -- Only a hash that is written anew is stored compactly.
    tx.updates = record.readFields(tx, names)
    redis.call('UNLINK', tx.key)
  end
  record.put(tx, 'evictedSequence', tx.sequenceOfUpdate)
  if residentBytes > 0 then
    record.put(tx, 'residentBytes', residentBytes)
  end
  record.write(tx)
  counters.addUsage(tx.owner, 0, residentBytes - tx.size)
  if tx.externalDigest then
    writes.defer('HDEL', keys.externalIds, tx.externalDigest)
  end
  local wakeTime = tonumber(tx.retry_wakeTime)
  if wakeTime then
    lifecycle.addTimer(
      tx.id,
      wakeTime - math.floor(math.min(MAX_RESTORE_LEAD_MS, math.max(wakeTime - call.now, 0) / 20))
    )
  end
end

local function confirmSnapshot()
  local txId, sequence, residentBytes = call.readArguments(3)
  local tx, names = transaction.load(txId, FIELDS), call.readList()
  if tx.sequenceOfUpdate ~= sequence or tx.evictedSequence then
    return 'changed'
  end
  archiving.unscheduleSnapshot(txId)
  -- Listing by these statuses does not query Postgres.
  if tx.status ~= 'queued' and tx.status ~= 'stuck' then
    writes.defer('ZREM', keys.live, txId)
  end
  if #names > 0 then
    offload(tx, tonumber(residentBytes), names)
  else
    archiving.scheduleEviction(txId .. ' ' .. sequence)
  end
  return 'ok'
end

return call.runOnce(call.forEachItem(confirmSnapshot))
