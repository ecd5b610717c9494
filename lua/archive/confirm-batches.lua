#!lua flags=allow-oom
-- Postgres has committed a save. Records its count, and schedules the eviction of the batches that it held.
--
-- Args     how many saves Postgres has committed for this shard, batch ids
local archiving = require('includes/archiving')
local batches = require('includes/batches')
local call = require('includes/call')
local counters = require('includes/counters')
local deadlines = require('includes/deadlines')
local keys = require('includes/keys')
local writes = require('includes/writes')

local function confirmBatch(batchId)
  deadlines.remove(keys.batches, batchId)
  if redis.call('UNLINK', batches.getRowsKey(batchId)) == 0 then
    return
  end
  local txIds, _, _, isExcluded = batches.readIndex(batchId)
  counters.add('unsavedInBatches', -#txIds)
  for _, txId in ipairs(txIds) do
    if not isExcluded[txId] then
      writes.defer('ZREM', keys.live, txId)
    end
  end
  archiving.scheduleEviction(batchId)
end

local function confirmBatches()
  local saveCount = call.readArguments(1)
  if tonumber(saveCount) > (tonumber(call.getSetting('confirmedSaves')) or 0) then
    redis.call('HSET', call.meta, 'confirmedSaves', saveCount)
  end
  for _, batchId in ipairs(call.readList()) do
    call.isolate(confirmBatch, batchId)
  end
  return {}
end

return call.runIdempotent(confirmBatches)
