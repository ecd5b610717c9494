#!lua flags=allow-oom
-- Aborts the next unfinished children of an aborted parent. A running child is aborted at its next commit, and an
-- offloaded one when it has been restored.
--
-- Results  1 if there was a parent to process, or else 0
local archiving = require('includes/archiving')
local call = require('includes/call')
local deadlines = require('includes/deadlines')
local ending = require('includes/ending')
local fanOut = require('includes/fan-out')
local keys = require('includes/keys')
local lifecycle = require('includes/lifecycle')
local record = require('includes/record')
local transaction = require('includes/transaction')

local BATCH_SIZE = 100

local function abortChild(txId)
  local child = transaction.load(txId)
  if not child.status or transaction.isFinal(child) then
    return
  elseif child.status == 'running' then
    record.set(child, 'abortRequested', '1')
  elseif child.evictedSequence then
    record.set(child, 'abortRequested', '1')
    archiving.requestRestore(txId)
  else
    lifecycle.removeFromWaitIndex(child)
    ending.finishRequestedAbort(child)
  end
  transaction.save(child)
end

local function abortChildren()
  local parentId = deadlines.takeDue(keys.childAborts, 1)[1]
  if not parentId then
    return { 0 }
  end
  for _, txId in ipairs(redis.call('SPOP', fanOut.getChildrenKey(parentId), BATCH_SIZE)) do
    call.isolate(abortChild, txId)
  end
  fanOut.scheduleChildAborts(parentId)
  return { 1 }
end

return call.runOnce(abortChildren)
