#!lua flags=allow-oom
-- Leases the schedules that are due.
--
-- Results  for each: name, state (see includes/schedules)
local call = require('includes/call')
local deadlines = require('includes/deadlines')
local keys = require('includes/keys')

local BATCH_SIZE = 128

local function claim()
  local results = {}
  for index, name in ipairs(deadlines.leaseDue(keys.schedules, BATCH_SIZE, CONSTANTS.taskLeaseMs)) do
    redis.call('SADD', keys.claimedSchedules, name)
    results[index] = call.join(name, redis.call('HGET', keys.scheduleStates, name))
  end
  return results
end

return call.runOnce(claim)
