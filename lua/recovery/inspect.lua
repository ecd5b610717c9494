#!lua flags=no-writes
-- Checks the invariants on one page of a shard. Each check sees one moment, so a live system causes no false alarm.
--
-- Args     'keys', cursor            a page of the shard's keys: is each transaction in the indexes of its status?
--          'index', cursor, name     a page of an index: does each entry belong there?
--          'totals'
-- Results  the next cursor ('0' at the end), then any of
--          'fault', subject, problem
--          'unchecked', txId         its queue is too long to search or on another shard, or its repair is due
--          'index', name
--          'transaction', txId, status, sequence, evicted sequence, owner, webhook status, resident bytes
--          'counts' | 'usage', names and values
local archiving = require('includes/archiving')
local batches = require('includes/batches')
local call = require('includes/call')
local fanOut = require('includes/fan-out')
local keys = require('includes/keys')
local lease = require('includes/lease')
local notifications = require('includes/notifications')
local roundRobin = require('includes/round-robin')
local switches = require('includes/switches')
local transaction = require('includes/transaction')

local PAGE_SIZE = 100
local MAX_SEARCHED = 2000
local EXPIRING_KINDS = ' cachedReply lookupToken minute permitStarts replies signal staging '

local results = { '0' }

local function report(...)
  results[#results + 1] = call.join(...)
end

local function expect(condition, subject, problem)
  if not condition then
    report('fault', subject, problem)
  end
end

local function isIn(key, id)
  return redis.call('ZSCORE', key, id) ~= false
end

-- Returns whether one of the queues `names` has the id, and whether all of them were searched to their end.
local function searchQueues(names, partition, id)
  local isComplete = true
  for _, name in ipairs(names) do
    local partitionsKey, entriesKey = roundRobin.getPartitionsKey(name), roundRobin.getEntriesKey(name, partition)
    local isServed = redis.call('LPOS', partitionsKey, partition, 'MAXLEN', MAX_SEARCHED)
    if isServed and redis.call('LPOS', entriesKey, id, 'MAXLEN', MAX_SEARCHED) then
      return true, true
    end
    isComplete = isComplete and redis.call('LLEN', isServed and entriesKey or partitionsKey) <= MAX_SEARCHED
  end
  return false, isComplete
end

local function expectQueued(id, state, isFound, isCertain)
  if not isFound and not isCertain then
    report('unchecked', id)
  else
    expect(isFound, id, state .. ', but is in no queue')
  end
end

local function isWatched(pool)
  return redis.call('SISMEMBER', keys.pools, pool) == 1
end

local checkStatus = {}

function checkStatus.queued(tx)
  if tx.permit == 'requested' then
    local names = { 'permit:woken:' .. tx.permitKey, 'permit:new:' .. tx.permitKey }
    local isFound, isComplete = searchQueues(names, tx.owner, tx.id)
    expectQueued(tx.id, 'waits for a permit', isFound, isComplete and call.shardCount == 1)
  elseif tx.evictedSequence then
    expect(isIn(keys.restores, tx.id), tx.id, 'was woken while offloaded, but is not to be restored')
  else
    local pool, quarantine = 'steps:' .. tx.nodeGroup, 'quarantine:' .. tx.nodeGroup
    local isQuarantined = isIn(keys[quarantine], tx.id)
    if not isQuarantined then
      expectQueued(tx.id, 'is queued', searchQueues({ pool .. ':woken', pool .. ':new' }, tx.owner, tx.id))
    end
    expect(isWatched(isQuarantined and quarantine or pool), tx.id, 'is in a queue that the sweeper does not watch')
  end
end

function checkStatus.running(tx)
  local isLeased = tx.lease and redis.call('SISMEMBER', lease.getLeasedKey(tx.lease), tx.id) == 1
  expect(isLeased and isIn(keys.leases, tx.lease), tx.id, 'is running, but under no lease that can expire')
end

function checkStatus.sleeping(tx)
  local timer, wakeTime = tonumber(redis.call('ZSCORE', keys.timers, tx.id)), tonumber(tx.retry_wakeTime)
  local waitsForChildren = tx.childrenWakeAt and not fanOut.isWaitOver(tx)
  expect(not wakeTime or timer and timer <= wakeTime, tx.id, 'sleeps until a time, but has no timer for it')
  expect(wakeTime or tx.retry_wakeSwitch or waitsForChildren, tx.id, 'sleeps, but nothing will wake it')
  for name in string.gmatch(tx.retry_wakeSwitch or '', '%S+') do
    local state = switches.readState(tx, name)
    expect(state.acknowledgement ~= 'new', tx.id, 'sleeps through a change of the switch ' .. name)
  end
end

function checkStatus.stuck(tx)
  expect(isIn(keys.stuck, tx.id), tx.id, 'is stuck, but not in the stuck index')
end

local function checkNotification(tx, pools)
  local kind = notifications.getKind(pools[1])
  local isFound, isCertain = false, true
  for _, pool in ipairs(pools) do
    local isHere, isComplete = isIn(notifications.getAttemptsKey(pool), tx.id), true
    if tx[kind .. '_phase'] == 'ready' then
      isHere, isComplete = searchQueues({ pool }, notifications.getPartition(tx, kind), tx.id)
    end
    isFound, isCertain = isFound or isHere and isWatched(pool), isCertain and isComplete
  end
  expectQueued(tx.id, 'has a ' .. kind .. ' to attempt', isFound, isCertain)
end

local function checkFinished(tx)
  local isInBatch = tx.archiveBatch and redis.call('EXISTS', batches.getIndexKey(tx.archiveBatch)) == 1
  local isScheduled = isInBatch or isIn(keys.snapshots, tx.id) or isIn(keys.restores, tx.id)
  local isPending = tx.webhook_phase or tx.hook_phase
  local isEvictable = not isIn(keys.live, tx.id) and isIn(keys.evictions, tx.id .. ' ' .. tx.sequenceOfUpdate)
  expect(isScheduled or isPending or isEvictable, tx.id, 'has finished, but will not leave Redis')
  expect(not tx.webhook or tx.webhook_type == 'complete', tx.id, 'has finished, but its result is not to be sent')
end

local function checkTransaction(tx)
  if transaction.isFinal(tx) then
    checkFinished(tx)
  else
    checkStatus[tx.status](tx)
    expect(isIn(keys.live, tx.id) or tx.evictedSequence, tx.id, 'is unfinished, but not in the live index')
  end
  expect(tx.evictedSequence or tx.plan and redis.call('HEXISTS', keys.plans, tx.plan) == 1, tx.id, 'has no plan')
  expect(tx.webhook_status ~= 'pending' or tx.webhook_phase, tx.id, 'has a pending webhook, but no attempt to come')
  if tx.webhook_phase then
    checkNotification(tx, { 'webhooks' })
  end
  if tx.hook_phase then
    checkNotification(tx, { 'hooks:' .. string.match(tx.hooks, ' (.+)'), 'hooks:master' })
  end
end

local function inspectTransaction(txId)
  local tx = transaction.load(txId)
  if not (transaction.isFinal(tx) or checkStatus[tx.status]) or not tx.owner or not tx.sequenceOfUpdate then
    return report('fault', txId, 'lacks its status, owner or sequence')
  elseif (tonumber(redis.call('ZSCORE', keys.repairs, txId)) or math.huge) <= call.now then
    report('unchecked', txId)
  else
    checkTransaction(tx)
  end
  -- stylua: ignore
  report('transaction', txId, tx.status, tx.sequenceOfUpdate, tx.evictedSequence or '', tx.owner,
    tx.webhook_status or '', transaction.getResidentBytes(tx))
end

-- For each index whose entries are removed at once, whether a transaction belongs in it.
local belongsIn = {}

function belongsIn.live(tx)
  return tx.status
end

function belongsIn.stuck(tx)
  return tx.status == 'stuck'
end

function belongsIn.timers(tx)
  return tx.status == 'sleeping' and tx.retry_wakeTime
end

function belongsIn.snapshots(tx)
  return archiving.isInactive(tx) and not tx.evictedSequence
end

function belongsIn.leased(tx, key)
  return tx.status == 'running' and lease.getLeasedKey(tx.lease) == key
end

function belongsIn.children(tx)
  return tx.status and not transaction.isFinal(tx)
end

belongsIn.stuckChildren = belongsIn.stuck

local actions = {}

function actions.keys(cursor)
  local nextCursor, foundKeys = unpack(redis.call('SCAN', cursor, 'MATCH', call.prefix .. '*', 'COUNT', PAGE_SIZE))
  results[1] = nextCursor
  for _, key in ipairs(foundKeys) do
    local name = string.sub(key, #call.prefix + 1)
    local kind = string.match(name, '^%a+')
    local mayExpire = string.find(EXPIRING_KINDS, ' ' .. kind .. ' ', 1, true)
    expect(mayExpire or redis.call('PTTL', key) < 0, name, 'will expire')
    if kind == 'tx' then
      inspectTransaction(name)
    elseif belongsIn[kind] then
      report('index', name)
    end
  end
end

function actions.index(cursor, name)
  local key = call.prefix .. name
  local isSet = redis.call('TYPE', key).ok == 'set'
  local nextCursor, members = unpack(redis.call(isSet and 'SSCAN' or 'ZSCAN', key, cursor, 'COUNT', PAGE_SIZE))
  results[1] = nextCursor
  for index = 1, #members, isSet and 1 or 2 do
    local tx = transaction.load(members[index])
    local state = tx.status and 'is ' .. tx.status or 'is not in Redis'
    expect(belongsIn[string.match(name, '^%a+')](tx, key), tx.id, state .. ', but is in the index ' .. name)
  end
end

function actions.totals()
  report('counts', table.concat(redis.call('HGETALL', keys.counts), CONSTANTS.separator))
  report('usage', table.concat(redis.call('HGETALL', keys.usage), CONSTANTS.separator))
end

return call.runIdempotent(function()
  local action, cursor, name = call.readArguments(3)
  actions[action](cursor, name)
  return results
end)
