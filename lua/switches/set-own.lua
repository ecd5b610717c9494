#!lua flags=allow-oom
-- A running step writes a switch. The write counts as read, and never replaces a change that no step has read.
--
-- Args     see includes/lease
-- Item     txId, name, value, digest
-- Result   'ok' | 'unread' | 'stale' | 'tooManySwitches' | 'tooMuchState'
local call = require('includes/call')
local lease = require('includes/lease')
local switches = require('includes/switches')
local transaction = require('includes/transaction')

local function setOwnSwitch()
  local txId, name, value, digest = call.readArguments(4)
  local tx = transaction.load(txId, transaction.listFields('switchCount', 'switchState:' .. name))
  if not transaction.isLeasedBy(tx, lease.runner) then
    return 'stale'
  end
  local state = switches.readState(tx, name)
  if state.acknowledgement ~= 'read' then
    return 'unread'
  elseif digest == state.digest then
    return 'ok'
  end
  local rejection = switches.checkLimits(tx, state, value)
  if rejection then
    return rejection
  end
  switches.changeValue(tx, name, state, value, digest)
  switches.writeState(tx, name, state)
  transaction.save(tx)
  return 'ok'
end

return lease.runFenced(call.forEachItem(setOwnSwitch))
