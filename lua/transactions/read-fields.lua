#!lua flags=no-writes
-- Reads as many of the named fields as fit in one reply.
--
-- Item     txId, names
-- Result   'ok', sequence, a value for each name that fitted (empty when absent) | 'missing'
local call = require('includes/call')
local record = require('includes/record')

local PAGE_BYTES = 524288

local function readFields()
  local tx = record.load(call.readArguments(1), { 'sequenceOfUpdate' })
  local first, last = call.readRange()
  if not tx.sequenceOfUpdate then
    return 'missing'
  end
  local reply, byteCount = { 'ok', tx.sequenceOfUpdate }, 0
  for index = first, last do
    local value = tx[call.argv[index]] or ''
    reply[#reply + 1], byteCount = value, byteCount + #value
    if byteCount > PAGE_BYTES then
      break
    end
  end
  return table.concat(reply, CONSTANTS.separator)
end

return call.runIdempotent(call.forEachItem(readFields), { allowsStoreFault = true })
