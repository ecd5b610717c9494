#!lua flags=allow-oom
-- Reports the unread provider events that exceeded the budget of the call that finished their transaction. A child that
-- has been reopened since reports them when it finishes again.
local call = require('includes/call')
local deadlines = require('includes/deadlines')
local keys = require('includes/keys')
local transaction = require('includes/transaction')
local unreadEvents = require('includes/unread-events')

local BATCH_SIZE = 100

local function reportTransaction(txId)
  local tx = transaction.load(txId)
  if transaction.isFinal(tx) and tx.switchesUnread then
    unreadEvents.reportAll(tx)
    transaction.save(tx)
  end
end

return call.runOnce(function()
  for _, txId in ipairs(deadlines.takeDue(keys.unreadReports, BATCH_SIZE)) do
    call.isolate(reportTransaction, txId)
  end
  return {}
end)
