#!lua
-- Applies a disposition to a transaction that Redis keeps. See includes/recovery. With 'resave', a finished transaction
-- is saved to Postgres again.
--
-- Item     txId, disposition
-- Result   'ok'
local call = require('includes/call')
local fingerprints = require('includes/fingerprints')
local recovery = require('includes/recovery')
local transaction = require('includes/transaction')

local function review()
  local txId, disposition = call.readArguments(2)
  local tx = transaction.load(txId)
  if disposition ~= 'resave' then
    if not recovery.isRecovered(tx) then
      recovery.apply(tx, disposition)
    end
    return 'ok'
  end
  if tx.externalDigest then
    fingerprints.removeLost(tx.externalDigest)
  end
  if transaction.isFinal(tx) then
    transaction.save(tx)
  end
  return 'ok'
end

return recovery.run(call.forEachItem(review))
