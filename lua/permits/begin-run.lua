#!lua flags=allow-oom
-- A runner reports that a run under a resource's permit has begun, so that a long run occupies the rate no longer than
-- a short one. A run that ends sooner is reported by its commit.
--
-- Args     see includes/lease
-- Item     txId, resource
-- Result   'ok'
local call = require('includes/call')
local lease = require('includes/lease')
local permitMessages = require('includes/permit-messages')

local function beginRun()
  local txId, resource = call.readArguments(2)
  permitMessages.sendToKey('begin', 'resource=' .. resource, txId)
  return 'ok'
end

return lease.runFenced(call.forEachItem(beginRun))
