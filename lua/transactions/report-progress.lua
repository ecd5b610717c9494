#!lua flags=allow-oom
-- Stores a running step's progress report. An equal one is no change.
--
-- Args     see includes/lease
-- Item     txId, value
-- Result   'ok' | 'stale'
local call = require('includes/call')
local lease = require('includes/lease')
local record = require('includes/record')
local transaction = require('includes/transaction')

local function reportProgress()
  local txId, value = call.readArguments(2)
  local tx = transaction.load(txId, transaction.listFields('progressReport', 'progressReports'))
  if not transaction.isLeasedBy(tx, lease.runner) then
    return 'stale'
  elseif tx.progressReport ~= value then
    transaction.addBytes(tx, #value - #(tx.progressReport or ''))
    record.set(tx, 'progressReport', value)
    if tx.progressReports and tx.webhook then
      require('includes/notifications').enqueueWebhook(tx, 'progressReport')
    end
    transaction.enqueueHook(tx)
    transaction.save(tx)
  end
  return 'ok'
end

return lease.runFenced(call.forEachItem(reportProgress))
