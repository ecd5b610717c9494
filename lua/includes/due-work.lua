-- When each kind of work is next due on this shard. Infinity means never.
local archiving = require('includes/archiving')
local call = require('includes/call')
local deadlines = require('includes/deadlines')
local keys = require('includes/keys')
local notifications = require('includes/notifications')
local roundRobin = require('includes/round-robin')
local runQueue = require('includes/run-queue')

local dueWork = {}

function dueWork.getTimerTime()
  return math.min(deadlines.getEarliest(keys.timers), (deadlines.getEarliest(keys.permitTimers)))
end

function dueWork.getArchiveTime()
  local pruneAt = call.shard == 0 and call.getSetting('retention') and (tonumber(call.getSetting('pruneAt')) or 0)
  local saveAt = math.min(deadlines.getEarliest(keys.snapshots), (deadlines.getEarliest(keys.batches)))
  return math.min(saveAt + archiving.getBatchingMs(), pruneAt or math.huge)
end

-- When the pool next has work that something waits for.
function dueWork.getPoolTime(pool)
  if pool == 'archiver' then
    return (deadlines.getEarliest(keys.restores))
  elseif pool == 'webhooks' or string.find(pool, '^hooks:') then
    return roundRobin.hasEntries(pool) and call.now or (deadlines.getEarliest(notifications.getAttemptsKey(pool)))
  end
  return runQueue.hasEntries(pool) and call.now or math.huge
end

return dueWork
