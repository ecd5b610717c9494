#!lua flags=allow-oom
-- Results  one JSON object with the shard's counters, queues and lags
local call = require('includes/call')
local deadlines = require('includes/deadlines')
local dueWork = require('includes/due-work')
local keys = require('includes/keys')
local liveness = require('includes/liveness')
local notifications = require('includes/notifications')
local record = require('includes/record')
local roundRobin = require('includes/round-robin')

local SAMPLE_SIZE = 20

local function getLag(time)
  return math.max(call.now - time, 0)
end

local function readQueueAge(pool)
  local oldest = math.huge
  for _, class in ipairs({ ':woken', ':new' }) do
    for _, txId in ipairs(roundRobin.peek(pool .. class, SAMPLE_SIZE)) do
      oldest = math.min(oldest, record.load(txId, { 'lastUpdated' }).lastUpdated or math.huge)
    end
  end
  return getLag(oldest)
end

-- A save that keeps failing keeps becoming due later, so the lag is the age of the change that waits for it.
local function readArchiveLag()
  local changedAt, txId = deadlines.getEarliest(keys.snapshots)
  local _, batchId = deadlines.getEarliest(keys.batches)
  if txId then
    local completionTime, lastUpdated =
      unpack(record.readValues(record.open(txId), { 'completionTime', 'lastUpdated' }))
    changedAt = completionTime and lastUpdated or changedAt
  end
  return getLag(math.min(changedAt, batchId and string.match(batchId, '%d+') or math.huge))
end

local function hasAttemptInFlight(pool)
  for _, id in ipairs(redis.call('ZRANGE', notifications.getAttemptsKey(pool), 0, SAMPLE_SIZE)) do
    if redis.call('HGET', call.prefix .. id, notifications.getKind(pool) .. '_phase') ~= 'waiting' then
      return true
    end
  end
  return false
end

local function readStats()
  local counts, flat = {}, redis.call('HGETALL', keys.counts)
  for index = 1, #flat, 2 do
    counts[flat[index]] = tonumber(flat[index + 1])
  end
  local nodeGroups = {}
  for name in string.gmatch(call.getSetting('nodeGroups'), '%S+') do
    local pool = 'steps:' .. name
    nodeGroups[name] = { queueAgeMs = readQueueAge(pool), runners = (liveness.listWorkers(pool)) }
  end
  local nextDueAt = math.min(dueWork.getTimerTime(), (deadlines.getEarliest(keys.repairs)))
  nextDueAt = math.min(nextDueAt, (deadlines.getEarliest(keys.schedules)))
  local isBusy = (counts.running or 0) > 0
    or redis.call('EXISTS', keys.outboxes, keys.restores, keys.childAborts, keys.unreadReports, keys.claimedSchedules)
      > 0
  for _, pool in ipairs(redis.call('SMEMBERS', keys.pools)) do
    nextDueAt, isBusy = math.min(nextDueAt, dueWork.getPoolTime(pool)), isBusy or hasAttemptInFlight(pool)
  end
  local sweptAt = tonumber(call.getSetting('sweptAt'))
  return {
    cjson.encode({
      counts = counts,
      nodeGroups = nodeGroups,
      pipelines = call.getSetting('pipelines'),
      timers = redis.call('ZCARD', keys.timers),
      timerLagMs = getLag(dueWork.getTimerTime()),
      unsaved = redis.call('ZCOUNT', keys.snapshots, '-inf', call.nowText) + (counts.unsavedInBatches or 0),
      archiveLagMs = readArchiveLag(),
      sweptAgoMs = sweptAt and call.realTime - sweptAt,
      busy = isBusy or nextDueAt <= call.now,
      nextDue = nextDueAt < math.huge and nextDueAt or nil,
    }),
  }
end

return call.runIdempotent(readStats)
