#!lua
-- Replaces what Redis has of a transaction with a record, which arrives in pages. Without fields it only deletes what
-- Redis has, because the archive holds the finished transaction. Index entries of the old hash are skipped when due.
--
-- Args     txId, disposition (see includes/recovery), whether to list it as a loss, status, staging id, field count,
--          fields
local call = require('includes/call')
local counters = require('includes/counters')
local fanOut = require('includes/fan-out')
local keys = require('includes/keys')
local lifecycle = require('includes/lifecycle')
local recovery = require('includes/recovery')
local transaction = require('includes/transaction')
local writes = require('includes/writes')

local STAGING_TTL_MS = 60000

local function addToCounters(tx, sign)
  counters.add(tx.status, sign)
  counters.addUsage(tx.owner, transaction.isFinal(tx) and 0 or sign, sign * transaction.getResidentBytes(tx))
  if tx.webhook_status == 'pending' then
    counters.add('webhooks pending', sign)
  end
end

local function deleteTransaction(tx)
  lifecycle.releaseAllPermits(tx)
  -- This also excludes it from any batch.
  transaction.write(tx)
  addToCounters(tx, -1)
  for _, key in ipairs({ keys.live, keys.stuck, keys.timers, keys.snapshots, keys.restores }) do
    writes.defer('ZREM', key, tx.id)
  end
  if tx.externalDigest then
    writes.defer('HDEL', keys.externalIds, tx.externalDigest)
  end
  if tx.parent then
    redis.call('SREM', fanOut.getChildrenKey(tx.parent), tx.id)
    redis.call('SREM', fanOut.getStuckKey(tx.parent), tx.id)
  end
  redis.call('UNLINK', tx.key)
end

local function replace()
  local txId, disposition, isLoss, status, stagingId, fieldCount = call.readArguments(6)
  local stagingKey, current = keys.staging .. ':' .. stagingId, transaction.load(txId)
  writes.runChunked('HSET', stagingKey, call.readList())
  if recovery.isRecovered(current) or redis.call('HLEN', stagingKey) < tonumber(fieldCount) then
    redis.call('PEXPIRE', stagingKey, STAGING_TTL_MS)
    return {}
  end
  if current.status then
    deleteTransaction(current)
  end
  if fieldCount == '0' then
    counters.add(status, current.status and 1 or 0)
    return {}
  end
  redis.call('PERSIST', stagingKey)
  redis.call('RENAME', stagingKey, current.key)
  local tx = transaction.load(txId)
  addToCounters(tx, 1)
  recovery.apply(tx, disposition)
  if isLoss ~= '' then
    recovery.recordLoss(txId)
  end
  return {}
end

return recovery.run(replace)
