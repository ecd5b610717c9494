-- The checks that a switch write and an event share.
local call = require('includes/call')
local counters = require('includes/counters')
local storeCheck = require('includes/store-check')
local switches = require('includes/switches')
local transaction = require('includes/transaction')

-- At its owner's byte limit, a write this small is still accepted if it wakes the transaction, which can then finish.
local MAX_WAKING_BYTES = 1024

local outsideWrites = {}

-- `right` is 'switch:<name>' or 'event:<name>'. A finished transaction that is offloaded has no switches in Redis.
function outsideWrites.checkAccess(tx, owner, right)
  return not storeCheck.isVerified() and 'unverified'
    or transaction.checkAccess(tx, owner, right)
    or transaction.isFinal(tx) and tx.evictedSequence and 'missing'
end

-- If the pipeline has a schema for `right`, the caller must validate the value and send it again with `isValidated`.
function outsideWrites.checkValidated(tx, right, isValidated)
  local schema = call.hasSchemas
    and isValidated == ''
    and call.getSetting('schema:' .. tx.transactionType .. ' ' .. right)
  return schema and call.join('unvalidated', tx.transactionType, schema)
end

function outsideWrites.isRepeat(tx, name, eventIds)
  for _, eventId in ipairs(eventIds) do
    if switches.hasSeenEvent(tx, name, eventId) then
      return true
    end
  end
  return false
end

function outsideWrites.isOverByteLimit(tx, write)
  local isExempt = write.isAcknowledged or write.wakes and #write.value <= MAX_WAKING_BYTES
  return not isExempt and counters.hasReachedByteLimit(tx.owner)
end

return outsideWrites
