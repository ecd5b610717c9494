#!lua flags=no-writes
-- Args     'plans', 'apiKeys' or 'messageCounts'; cursor
-- Results  the next cursor ('0' at the end), then names and values
local call = require('includes/call')
local keys = require('includes/keys')

return call.runIdempotent(function()
  local name, cursor = call.readArguments(2)
  local nextCursor, flat = unpack(redis.call('HSCAN', keys[name], cursor, 'COUNT', 500))
  return { nextCursor, unpack(flat) }
end, { allowsStoreFault = true })
