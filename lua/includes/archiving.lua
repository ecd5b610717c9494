-- When a transaction goes to Postgres and back. `live` indexes those that a listing cannot find by their archive row.
local call = require('includes/call')
local deadlines = require('includes/deadlines')
local keys = require('includes/keys')
local scheduler = require('includes/scheduler')
local writes = require('includes/writes')

local MAX_BATCHING_MS = 5000

local archiving = {}

-- How long snapshots accumulate before the archiver is invoked for them.
function archiving.getBatchingMs()
  return math.min(call.getSetting('archiveWithin') / 2, MAX_BATCHING_MS)
end

-- Archiving and eviction are left to the schedule and to a sweeper that is alive anyway, so they may be a minute late.
-- If the app's settings ask for them within seconds, the sweeper stays for those that are due within this time.
function archiving.getHorizonMs()
  return archiving.getBatchingMs() < MAX_BATCHING_MS and 2 * MAX_BATCHING_MS or 0
end

local function scheduleSweep(time)
  if time < call.now + archiving.getHorizonMs() then
    scheduler.scheduleWork('sweeper', time)
  end
end

function archiving.markLive(txId)
  writes.defer('ZADD', keys.live, '0', txId)
end

function archiving.scheduleSnapshot(txId, time)
  deadlines.add(keys.snapshots, txId, time)
  scheduleSweep(time + archiving.getBatchingMs())
end

function archiving.unscheduleSnapshot(txId)
  deadlines.remove(keys.snapshots, txId)
end

function archiving.scheduleBatch(batchId)
  deadlines.add(keys.batches, batchId, call.now)
  scheduleSweep(call.now + archiving.getBatchingMs())
end

-- Whether a transaction is in a status in which it may be offloaded or evicted.
function archiving.isInactive(tx)
  return tx.status and tx.status ~= 'running' and (tx.status ~= 'queued' or tx.permit == 'requested')
end

-- For a transaction that sleeps, is stuck or waits for a permit. One whose timer comes first stays in Redis. So does a
-- parent, to which its unfinished children report.
function archiving.scheduleOffload(tx)
  local time = call.now + call.getSetting('deepSleepAfter')
  local hasChildren = tx.fanOut and redis.call('EXISTS', keys.children .. ':' .. tx.id) == 1
  if (tonumber(tx.retry_wakeTime) or math.huge) > time and not hasChildren and not tx.evictedSequence then
    archiving.scheduleSnapshot(tx.id, time)
  end
end

-- `member` is '<txId> <sequence>' or a batch's id. Postgres must hold that sequence or that batch.
function archiving.scheduleEviction(member)
  local time = call.now + call.getSetting('evictAfter')
  deadlines.add(keys.evictions, member, time)
  scheduleSweep(time)
end

function archiving.requestRestore(txId)
  archiving.markLive(txId)
  deadlines.add(keys.restores, txId, call.now)
  scheduler.scheduleWork('archiver', call.now)
end

return archiving
