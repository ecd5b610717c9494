#!lua flags=no-writes
-- Results  each schedule's name, and its state (see includes/schedules)
local call = require('includes/call')
local keys = require('includes/keys')

return call.runIdempotent(function()
  return redis.call('HGETALL', keys.scheduleStates)
end)
