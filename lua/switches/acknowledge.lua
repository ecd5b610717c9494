#!lua flags=allow-oom
-- A running step reads a switch, which clears its flag.
--
-- Args     see includes/lease
-- Item     txId, name, the sequence of the change that the step read from its claim, if it did
-- Result   'ok', value (empty when unset) | 'stale'
local call = require('includes/call')
local lease = require('includes/lease')
local switches = require('includes/switches')
local transaction = require('includes/transaction')

local function acknowledge()
  local txId, name, changedAt = call.readArguments(3)
  local tx = transaction.load(txId, transaction.listFields('switchesUnread', 'switch:' .. name, 'switchState:' .. name))
  if not transaction.isLeasedBy(tx, lease.runner) then
    return 'stale'
  end
  switches.markRead(tx, name, changedAt)
  transaction.write(tx)
  return call.join('ok', tx['switch:' .. name] or '')
end

return lease.runFenced(call.forEachItem(acknowledge))
