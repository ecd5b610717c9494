-- Finishes a transaction or marks it stuck. It must be in no lease and no wait index, and the caller saves it.
local archiving = require('includes/archiving')
local call = require('includes/call')
local counters = require('includes/counters')
local keys = require('includes/keys')
local lifecycle = require('includes/lifecycle')
local record = require('includes/record')
local transaction = require('includes/transaction')
local writes = require('includes/writes')

local ending = {}

function ending.finish(tx, status)
  lifecycle.releaseAllPermits(tx)
  lifecycle.setThrottle(tx, false)
  transaction.setStatus(tx, status)
  record.put(tx, 'completionTime', call.nowText)
  if tx.webhook then
    require('includes/notifications').enqueueWebhook(tx, 'complete')
  end
  if tx.parent then
    require('includes/fan-out').reportFinished(tx)
  end
  if status == 'aborted' and tx.fanOut then
    require('includes/fan-out').scheduleChildAborts(tx.id)
  end
  if tx.switchesUnread then
    require('includes/unread-events').reportAll(tx)
  end
  local elapsedMs = math.max(call.now - tx.startTime, 0)
  local _, power = math.frexp(elapsedMs)
  counters.addUsage(tx.owner, -1, 0)
  counters.addToMinute(tx.transactionType .. ' ' .. status, 1)
  counters.addToMinute(tx.transactionType .. ' elapsed', elapsedMs)
  counters.addToMinute(tx.transactionType .. ' ' .. power, 1)
end

-- Finishes a transaction whose parent's abort reached it while it was running or offloaded.
function ending.finishRequestedAbort(tx)
  record.set(tx, 'completionNote', cjson.encode('Its parent ' .. tx.parent .. ' was aborted'))
  record.clear(tx, 'abortRequested')
  ending.finish(tx, 'aborted')
end

function ending.markStuck(tx, note)
  if note then
    record.set(tx, 'completionNote', cjson.encode(note))
  end
  lifecycle.releaseRunPermits(tx)
  transaction.setStatus(tx, 'stuck')
  writes.defer('ZADD', keys.stuck, '0', tx.id)
  archiving.scheduleOffload(tx)
  if tx.parent then
    require('includes/fan-out').reportStuck(tx)
  end
end

return ending
