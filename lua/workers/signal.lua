#!lua flags=allow-oom
-- Ends a worker's wait.
--
-- Args     worker
local call = require('includes/call')
local liveness = require('includes/liveness')

return call.runIdempotent(function()
  liveness.signal(call.readArguments(1))
  return {}
end)
