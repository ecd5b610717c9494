#!lua flags=allow-oom
-- A long poll: reads the summary and, unless that is the reply already, registers for the next change.
--
-- Item     txId, owner, reply queue, mode (see includes/watchers), the sequence that a change must pass, waitMs
-- Result   'ok', the summary's fields | 'missing' | 'notFound'
local call = require('includes/call')
local record = require('includes/record')
local summary = require('includes/summary')
local transaction = require('includes/transaction')
local watchers = require('includes/watchers')

local function mustWait(tx, mode, afterSequence)
  if mode == 'end' then
    return tx.status ~= 'stuck'
  end
  return tonumber(tx.sequenceOfUpdate) <= tonumber(afterSequence)
end

local function watch()
  local txId, owner, replyQueue, mode, afterSequence, waitMs = call.readArguments(6)
  local tx = transaction.load(txId)
  local rejection = transaction.checkAccess(tx, owner)
  if rejection then
    return rejection
  end
  if transaction.isFinal(tx) then
    if mode ~= 'observe' and not tx.notifiedTime then
      record.set(tx, 'notifiedTime', call.nowText)
      transaction.save(tx)
    end
  elseif waitMs ~= '0' and mustWait(tx, mode, afterSequence) then
    watchers.add(tx, replyQueue, mode, waitMs)
    transaction.write(tx)
  end
  return summary.pack(tx, 'ok')
end

return call.runIdempotent(call.forEachItem(watch))
