-- A new, small transaction is stored as a string, its journal: each field that has been set, in order, as separator,
-- name, separator, value. Starting it, claiming it, each step and finishing it then take one command of two arguments.
-- Redis's cost is mostly per argument, so this nearly halves it. Any other change converts the journal to a hash,
-- and so puts a running transaction in its runner's `modified` set.
local writes = require('includes/writes')

local SEPARATOR = CONSTANTS.separator

local journal = {}

-- Returns the names and values in `packed`, which has a journal's format.
function journal.split(packed)
  local flat, count, first = {}, 0, 2
  while first <= #packed + 1 and #packed > 0 do
    local last = string.find(packed, SEPARATOR, first, true) or #packed + 1
    count = count + 1
    flat[count], first = string.sub(packed, first, last - 1), last + 1
  end
  return flat
end

-- Returns false if `key` is a hash or does not exist. GET would raise an error for a hash.
function journal.read(key)
  return redis.call('MGET', key)[1]
end

function journal.exists(key)
  return redis.call('TYPE', key).ok == 'string'
end

-- Replaces a journal with a hash of `flat`, its names and values.
function journal.convert(key, flat)
  redis.call('DEL', key)
  writes.runChunked('HSET', key, flat)
end

-- Sets the fields of `packed`, and deletes those from `first` to `last` of `names`. A journal is converted first.
function journal.applyToHash(key, packed, names, first, last)
  local stored = journal.read(key)
  if stored then
    journal.convert(key, journal.split(stored))
  end
  if first <= last then
    redis.call('HDEL', key, unpack(names, first, last))
  end
  writes.runChunked('HSET', key, journal.split(packed))
end

return journal
