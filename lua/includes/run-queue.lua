-- The transactions that are ready for a node group's runners. An entry whose transaction is no longer ready, because it
-- was aborted or a repair queued it twice, is skipped when it is claimed.
local call = require('includes/call')
local counters = require('includes/counters')
local keys = require('includes/keys')
local liveness = require('includes/liveness')
local roundRobin = require('includes/round-robin')
local scheduler = require('includes/scheduler')

-- Woken transactions go first, but new ones keep this share.
local NEW_SHARE = 0.25
-- How many quarantined transactions run together, by how many runners in a row crashed with them. After more: one.
local GROUP_SIZES = { ['2'] = 16, ['3'] = 4 }

local runQueue = {}

local function countEntry(pool, nodeGroup)
  counters.add('queued ' .. nodeGroup, 1)
  scheduler.scheduleWork(pool, call.now)
end

-- For a transaction that is in Redis and not quarantined.
function runQueue.pushReady(nodeGroup, owner, txId, isNew)
  local pool = 'steps:' .. nodeGroup
  roundRobin.push(pool .. (isNew and ':new' or ':woken'), owner, txId)
  countEntry(pool, nodeGroup)
end

-- An offloaded transaction is restored first, and then pushed again.
function runQueue.push(tx, isNew)
  if tx.evictedSequence then
    require('includes/archiving').requestRestore(tx.id)
  elseif not isNew and (tonumber(tx.crashes) or 0) > 1 then
    local pool = 'quarantine:' .. tx.nodeGroup
    redis.call('ZADD', keys[pool], tx.crashes, tx.id)
    countEntry(pool, tx.nodeGroup)
  else
    runQueue.pushReady(tx.nodeGroup, tx.owner, tx.id, isNew)
  end
end

function runQueue.isReady(tx)
  return tx.status == 'queued' and tx.permit ~= 'requested' and not tx.evictedSequence
end

function runQueue.isQuarantine(pool)
  return string.sub(pool, 1, 11) == 'quarantine:'
end

function runQueue.hasEntries(pool)
  if runQueue.isQuarantine(pool) then
    return redis.call('EXISTS', keys[pool]) == 1
  end
  return roundRobin.hasEntries(pool .. ':woken') or roundRobin.hasEntries(pool .. ':new')
end

local function takeQuarantined(pool)
  local crashCount = redis.call('ZRANGE', keys[pool], 0, 0, 'WITHSCORES')[2]
  if not crashCount then
    return {}
  end
  local txIds =
    redis.call('ZRANGEBYSCORE', keys[pool], crashCount, crashCount, 'LIMIT', 0, GROUP_SIZES[crashCount] or 1)
  redis.call('ZREM', keys[pool], unpack(txIds))
  return txIds
end

-- `claimSequence` counts the runner's claims, so that new transactions get their share even one at a time.
local function takeSteps(pool, count, claimSequence)
  local newCount = math.floor(count * NEW_SHARE + claimSequence * NEW_SHARE % 1)
  local taken = roundRobin.take(pool .. ':new', newCount, {})
  local hasMoreNew = #taken == newCount
  roundRobin.take(pool .. ':woken', count, taken)
  return hasMoreNew and roundRobin.take(pool .. ':new', count, taken) or taken
end

function runQueue.take(pool, count, claimSequence)
  local taken = runQueue.isQuarantine(pool) and takeQuarantined(pool) or takeSteps(pool, count, claimSequence)
  counters.add('queued ' .. liveness.getNodeGroup(pool), -#taken)
  return taken
end

return runQueue
