-- Merges a batch's writes to one index into one command. Writes to a key keep their order.
local call = require('includes/call')

-- Lua unpacks no more than 8,000 values at once.
local CHUNK_SIZE = 4000

local writes = {}
local deferredByKey = {}

-- Runs one command with any number of arguments, as long as they come singly or in pairs.
function writes.runChunked(command, key, values)
  local reply
  for first = 1, #values, CHUNK_SIZE do
    reply = redis.call(command, key, unpack(values, first, math.min(first + CHUNK_SIZE - 1, #values)))
  end
  return reply
end

-- Call this before reading a key that the same script may have written with `defer`.
function writes.flush(key)
  local deferred = deferredByKey[key]
  if deferred then
    deferredByKey[key] = nil
    writes.runChunked(deferred.command, key, deferred)
  end
end

function writes.defer(command, key, first, second)
  local deferred = deferredByKey[key]
  if not deferred or deferred.command ~= command then
    call.isolate(writes.flush, key)
    deferred = { command = command }
    deferredByKey[key] = deferred
  end
  local length = #deferred
  deferred[length + 1], deferred[length + 2] = first, second
end

call.addFinalizer('writes', function()
  for key in pairs(deferredByKey) do
    call.isolate(writes.flush, key)
  end
end)

return writes
