#!lua flags=no-writes
-- Reads a switch from outside the transaction, and leaves its flag as it is.
--
-- Item     txId, owner, name
-- Result   'ok', value (empty when unset) | 'missing' | 'notFound' | 'forbidden'
local call = require('includes/call')
local transaction = require('includes/transaction')

local function readSwitch()
  local txId, owner, name = call.readArguments(3)
  local tx = transaction.load(txId)
  return transaction.checkAccess(tx, owner, 'switch:' .. name)
    or transaction.isFinal(tx) and tx.evictedSequence and 'missing'
    or call.join('ok', tx['switch:' .. name] or '')
end

return call.runIdempotent(call.forEachItem(readSwitch))
