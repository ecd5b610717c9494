-- The app's schedules, which live on shard 0. shared/workers/scheduler.ts starts their transactions.
--   schedules            deadline set: each name, by its next time. A claimed one is due again when its lease expires.
--   scheduleStates       hash, JSON by name: every time up to `handledTime` has been started or skipped; `nextTime`,
--                        `lastTxId` and `skippedCount`
--   claimedSchedules     set: those that a sweeper is processing
local call = require('includes/call')
local deadlines = require('includes/deadlines')
local keys = require('includes/keys')
local scheduler = require('includes/scheduler')

local schedules = {}

function schedules.readState(name)
  local text = redis.call('HGET', keys.scheduleStates, name)
  return text and cjson.decode(text)
end

function schedules.writeState(name, state)
  redis.call('HSET', keys.scheduleStates, name, cjson.encode(state))
end

function schedules.setDueTime(name, time)
  deadlines.add(keys.schedules, name, time < math.huge and time or '+inf')
  scheduler.scheduleWork('sweeper', time)
end

-- A deploy may change any expression, so each schedule becomes due, and continues from now unless it is overdue.
function schedules.install(names)
  local isInstalled = {}
  for name in string.gmatch(names, '%S+') do
    local state = schedules.readState(name) or { handledTime = call.now, skippedCount = 0 }
    if (state.nextTime or 0) > call.now or state.hasEnded then
      state.handledTime = math.max(state.handledTime, call.now)
    end
    schedules.writeState(name, state)
    schedules.setDueTime(name, call.now)
    isInstalled[name] = true
  end
  for _, name in ipairs(redis.call('HKEYS', keys.scheduleStates)) do
    if not isInstalled[name] then
      redis.call('HDEL', keys.scheduleStates, name)
      redis.call('SREM', keys.claimedSchedules, name)
      deadlines.remove(keys.schedules, name)
    end
  end
end

return schedules
