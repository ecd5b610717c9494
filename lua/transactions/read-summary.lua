#!lua flags=no-writes
-- Item     txId
-- Result   'ok', the summary's fields | 'missing'
local call = require('includes/call')
local record = require('includes/record')
local summary = require('includes/summary')

local function readSummary()
  local tx = record.open(call.readArguments(1))
  return redis.call('EXISTS', tx.key) == 1 and summary.pack(tx, 'ok') or 'missing'
end

return call.runIdempotent(call.forEachItem(readSummary))
