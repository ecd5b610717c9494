#!lua flags=allow-oom
-- Says what is needed to restore a transaction from the archive. Call it before reading Postgres.
--
-- Item     txId, random
-- Result   'resident' | 'offloaded' | 'absent', lookup token
local call = require('includes/call')
local deadlines = require('includes/deadlines')
local keys = require('includes/keys')
local record = require('includes/record')
local tokens = require('includes/tokens')

local function beginRestore()
  local txId, random = call.readArguments(2)
  local tx = record.load(txId, { 'status', 'evictedSequence' })
  if tx.evictedSequence then
    return 'offloaded'
  end
  deadlines.remove(keys.restores, txId)
  return tx.status and 'resident' or call.join('absent', tokens.take(txId, random))
end

return call.runIdempotent(call.forEachItem(beginRestore))
