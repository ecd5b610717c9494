#!lua flags=no-writes
-- Item     plan id
-- Result   'ok', the plan | 'missing'
local call = require('includes/call')
local keys = require('includes/keys')

local function readPlan()
  local plan = redis.call('HGET', keys.plans, (call.readArguments(1)))
  return plan and call.join('ok', plan) or 'missing'
end

return call.runIdempotent(call.forEachItem(readPlan))
