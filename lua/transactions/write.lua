#!lua flags=allow-oom
-- A runner writes fields of a transaction that it keeps, without reading it: the result of a step when the next one
-- follows, or what a run stores. A step's result is refused if the transaction is in the runner's `modified` set, and
-- then goes through transactions/commit.
--
-- Args     see includes/lease
-- Item     txId, whether it is a step's result, whether to append to its journal, packed fields to set, fields to
--          delete; and if the state has grown: by how many bytes, its owner, and its size as far as the runner knows
-- Result   'ok' | 'modified'
local call = require('includes/call')
local lease = require('includes/lease')

local isModified

-- A journal has had no other writer, so its runner knows its size.
local function addBytes(key, isJournal, byteCount, owner, size)
  if isJournal then
    redis.call('APPEND', key, call.join('', 'size', size))
  else
    redis.call('HINCRBY', key, 'size', byteCount)
  end
  require('includes/counters').addUsage(owner, 0, byteCount)
end

local function write()
  local txId, isResult, appends, packed = call.readArguments(4)
  isModified = isModified or lease.createModifiedTest()
  local wasModified = isModified(txId)
  if isResult ~= '' and wasModified then
    return 'modified'
  end
  local key, isJournal, first, last = call.prefix .. txId, appends ~= '' and not wasModified, call.readRange()
  if isJournal then
    redis.call('APPEND', key, packed)
  else
    require('includes/journal').applyToHash(key, packed, call.argv, first, last)
  end
  first, last = call.readRange()
  if first <= last then
    addBytes(key, isJournal, unpack(call.argv, first, last))
  end
  return 'ok'
end

return lease.runFenced(call.forEachItem(write))
