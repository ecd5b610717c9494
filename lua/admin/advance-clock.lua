#!lua flags=allow-oom
-- Moves engine time forward. Only tests call it.
--
-- Args     milliseconds
local call = require('includes/call')
local liveness = require('includes/liveness')

return call.runOnce(function()
  redis.call('HINCRBY', call.meta, 'clockOffset', (call.readArguments(1)))
  liveness.signalSweeper()
  return {}
end)
