#!lua flags=allow-oom
-- The sweeper's heartbeat: requests workers for work that has none, and lists the maintenance tasks that are due.
--
-- Args     worker, mode: 'takeOver' (the schedule's sweeper replaces any other), 'exitIfIdle' (granted only when
--          nothing is due before the next tick) or 'stop'
-- Results  'exited' | 'idle' | 'waiting', milliseconds until the next sweep, whether an outbox has messages, then the
--          due tasks: 'wakeDue', 'reclaim', 'evict', 'abortChildren', 'reportUnread', 'repair', 'runSchedules', and
--          each pool of a removed node group
local archiving = require('includes/archiving')
local call = require('includes/call')
local deadlines = require('includes/deadlines')
local dueWork = require('includes/due-work')
local keys = require('includes/keys')
local liveness = require('includes/liveness')
local scheduler = require('includes/scheduler')

local MAX_INTERVAL_MS = 1000
local MIN_BATCHING_MS = 20

local worker, mode = call.readArguments(2)
local tasks, nextDueAt, isNeeded = {}, math.huge, false

-- Returns whether `time` has come. The sweeper stays for a time within `horizonMs`.
local function track(time, horizonMs)
  isNeeded = isNeeded or time < call.now + horizonMs
  return time <= call.now
end

-- As `track`, and the next sweep is no later than `time`.
local function trackPunctually(time)
  if time > call.now then
    nextDueAt = math.min(nextDueAt, time)
  end
  return track(time, scheduler.HORIZON_MS)
end

local function addTask(name, isDue)
  tasks[#tasks + 1] = isDue and name or nil
end

local function sweepPool(pool)
  local time, nodeGroup = dueWork.getPoolTime(pool), liveness.getNodeGroup(pool)
  local workerCount, _, isInvoking = liveness.listWorkers(pool)
  isNeeded = isNeeded or workerCount > 0 or isInvoking
  if not trackPunctually(time) then
    if time == math.huge and workerCount == 0 and not isInvoking then
      redis.call('SREM', keys.pools, pool)
    end
  elseif nodeGroup and not liveness.isDeployed(nodeGroup) then
    addTask(pool, true)
  else
    scheduler.scheduleWork(pool, call.now)
  end
end

local function sweep()
  local current = liveness.getSweeper()
  if current and current ~= worker and current ~= liveness.INVOCATION and mode ~= 'takeOver' then
    return { 'exited' }
  end

  for _, pool in ipairs(redis.call('SMEMBERS', keys.pools)) do
    call.isolate(sweepPool, pool)
  end
  if track(dueWork.getArchiveTime(), archiving.getHorizonMs()) then
    scheduler.scheduleWork('archiver', call.now)
  end
  local leaseExpiry = deadlines.getEarliest(keys.leases)
  addTask('wakeDue', trackPunctually(dueWork.getTimerTime()))
  addTask('reclaim', trackPunctually(leaseExpiry - call.realTime + call.now))
  addTask('evict', track(deadlines.getEarliest(keys.evictions), archiving.getHorizonMs()))
  addTask('abortChildren', trackPunctually(deadlines.getEarliest(keys.childAborts)))
  addTask('reportUnread', trackPunctually(deadlines.getEarliest(keys.unreadReports)))
  addTask('repair', trackPunctually(deadlines.getEarliest(keys.repairs)))
  addTask('runSchedules', call.shard == 0 and trackPunctually(deadlines.getEarliest(keys.schedules)))
  local hasMessages = redis.call('EXISTS', keys.outboxes) == 1
  isNeeded = isNeeded or hasMessages or #tasks > 0 or leaseExpiry < math.huge

  redis.call('HSET', call.meta, 'sweptAt', call.realTime)
  if mode == 'stop' or mode == 'exitIfIdle' and not isNeeded then
    liveness.setSweeper(nil)
    scheduler.scheduleWork('sweeper', isNeeded and call.now or math.huge)
    return { 'exited' }
  end
  local intervalMs = math.min(MAX_INTERVAL_MS, math.max(archiving.getBatchingMs(), MIN_BATCHING_MS))
  local waitMs = #tasks > 0 and 0 or math.min(nextDueAt - call.now, intervalMs)
  liveness.setSweeper(worker, call.now + waitMs)
  return { isNeeded and 'waiting' or 'idle', waitMs, hasMessages and '1' or '', unpack(tasks) }
end

return call.runOnce(sweep)
