#!lua flags=no-writes
-- Reads all fields of a transaction or, of a large one, the names to read in pages.
--
-- Item     txId
-- Result   'complete', names and values | 'names', sequence, names | 'missing'
local call = require('includes/call')
local record = require('includes/record')

local function readRecord()
  local tx = record.load(call.readArguments(1), { 'size', 'evictedSequence', 'residentBytes' })
  if not tx.size then
    return 'missing'
  elseif tonumber(tx.evictedSequence and (tx.residentBytes or 0) or tx.size) <= CONSTANTS.singleReadBytes then
    return record.packAll(tx.id, 'complete')
  end
  return call.join('names', tx.sequenceOfUpdate, table.concat(redis.call('HKEYS', tx.key), CONSTANTS.separator))
end

return call.runIdempotent(call.forEachItem(readRecord), { allowsStoreFault = true })
