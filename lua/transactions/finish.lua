#!lua flags=allow-oom
-- A runner finishes transactions without reading them. It has all their fields, and supplies everything that follows
-- from them for the whole batch. If any is in its `modified` set, nothing is written.
--
-- Args     see includes/lease; then batch id, archive rows, batch index (see includes/batches), and these lists:
--          txIds; counter and amount; minute statistic and amount; owner, unfinished and bytes; reply queue and
--          replies.
--          Then for each transaction: packed fields to set, whether to append them to its journal and, if not,
--          fields to delete.
-- Results  the txIds that were modified
local archiving = require('includes/archiving')
local batches = require('includes/batches')
local call = require('includes/call')
local counters = require('includes/counters')
local lease = require('includes/lease')
local watchers = require('includes/watchers')
local writes = require('includes/writes')

-- Calls `operation` with each group of `size` arguments in the next list.
local function forEachGroup(size, operation)
  local first, last = call.readRange()
  for index = first, last, size do
    operation(unpack(call.argv, index, index + size - 1))
  end
end

local function finish()
  local batchId, rows, index = call.readArguments(3)
  local txIds, modifiedIds, isModified = call.readList(), {}, lease.createModifiedTest()
  for _, txId in ipairs(txIds) do
    modifiedIds[#modifiedIds + 1] = isModified(txId) and txId or nil
  end
  if #modifiedIds > 0 then
    return modifiedIds
  end

  call.touchedIds = txIds
  forEachGroup(2, counters.add)
  forEachGroup(2, counters.addToMinute)
  forEachGroup(3, counters.addUsage)
  local replies = call.readList()
  for _, txId in ipairs(txIds) do
    local packed, appends = call.readArguments(2)
    if appends ~= '' then
      redis.call('APPEND', call.prefix .. txId, packed)
    else
      require('includes/journal').applyToHash(call.prefix .. txId, packed, call.argv, call.readRange())
    end
  end
  writes.runChunked('SREM', lease.getLeasedKey(lease.runner), txIds)
  redis.call('MSET', batches.getRowsKey(batchId), rows, batches.getIndexKey(batchId), index)
  archiving.scheduleBatch(batchId)
  for position = 1, #replies, 2 do
    watchers.sendReply(replies[position], replies[position + 1])
  end
  return {}
end

return lease.runFenced(finish)
