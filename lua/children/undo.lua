#!lua flags=allow-oom
-- A util/parallel step reopens its successful children, newest first, so that they roll back and end 'cancelled'.
--
-- Args     see includes/lease; then txId, entry, item count, concurrency
-- Results  'ok', how many items remain, are unfinished and are active, then the children that must be restored from
--          the archive first | 'stale'
local archiving = require('includes/archiving')
local call = require('includes/call')
local counters = require('includes/counters')
local fanOut = require('includes/fan-out')
local lease = require('includes/lease')
local lifecycle = require('includes/lifecycle')
local record = require('includes/record')
local transaction = require('includes/transaction')

local BATCH_SIZE = 100

local function reopen(child)
  for _, field in ipairs({ 'completionTime', 'completionNote', 'notifiedTime', 'txOutput' }) do
    record.delete(child, field)
  end
  record.set(child, 'cancelRequested', '1')
  counters.addUsage(child.owner, 1, 0)
  archiving.unscheduleSnapshot(child.id)
  archiving.markLive(child.id)
  lifecycle.enqueue(child)
  transaction.save(child)
  redis.call('SADD', fanOut.getChildrenKey(child.parent), child.id)
end

local function undoChildren()
  local txId, entry, itemCount, concurrency = call.readArguments(4)
  local parent = transaction.load(txId)
  if not transaction.isLeasedBy(parent, lease.runner) then
    return { 'stale' }
  end
  local counts, unfinishedCount, activeCount = fanOut.readCounts(parent, entry), fanOut.countChildren(txId)
  local newest, archivedIds = itemCount - counts.undone - 1, {}
  for index = newest, math.max(newest - BATCH_SIZE + 1, 0), -1 do
    if activeCount + #archivedIds >= tonumber(concurrency) then
      break
    end
    local childId = string.match(parent['child:' .. entry .. ':' .. index] or '', '^(%S+) success')
    local child = childId and transaction.load(childId)
    if child and (not child.status or child.evictedSequence) then
      archivedIds[#archivedIds + 1] = childId
    elseif #archivedIds == 0 then
      if child and child.status == 'success' then
        reopen(child)
        unfinishedCount, activeCount = unfinishedCount + 1, activeCount + 1
      end
      counts.undone = counts.undone + 1
    end
  end
  fanOut.writeCounts(parent, counts)
  transaction.write(parent)
  return { 'ok', itemCount - counts.undone, unfinishedCount, activeCount, unpack(archivedIds) }
end

return lease.runFenced(undoChildren)
