#!lua flags=allow-oom
-- Retention is about to delete transactions that finished before a time. From now on none of them is restored.
--
-- Args     that time
local call = require('includes/call')

return call.runIdempotent(function()
  local beforeTime = call.readArguments(1)
  if tonumber(beforeTime) > (tonumber(call.getSetting('prunedBefore')) or 0) then
    redis.call('HSET', call.meta, 'prunedBefore', beforeTime)
  end
  return {}
end)
