#!lua flags=allow-oom
-- A runner's heartbeat: renews its lease, and leases it the next transactions.
--
-- Args     see includes/lease; then pool, claim sequence (0 joins the pool), mode, release, leaseMs, capacity
--          The mode is 'work'; 'exitIfIdle'; 'drain', to keep the lease and claim nothing; or 'stop'. A runner whose
--          release is no longer installed claims nothing.
-- Results  status, the installed release, then for each transaction 'journal', 'complete' or 'metadata', and its fields
--          'more' | 'empty'   whether the queue has more
--          'unverified'       see includes/store-check
--          'exited'           the runner has left the pool, or the pool is full
local call = require('includes/call')
local counters = require('includes/counters')
local keys = require('includes/keys')
local lease = require('includes/lease')
local record = require('includes/record')
local runQueue = require('includes/run-queue')
local scheduler = require('includes/scheduler')
local storeCheck = require('includes/store-check')
local watchers = require('includes/watchers')
local writes = require('includes/writes')

local BATCH_SIZE = 128
local UNCLAIMED = call.join('', 'status', 'queued')

-- What `expand` need not read again.
local sizes, packedById = {}, {}
local leasedFields
-- Those whose status was set without `transaction.setStatus`.
local leasedCount = 0

local function leaseJournal(txId, key, packed)
  if string.sub(packed, -#UNCLAIMED) ~= UNCLAIMED then
    return false
  end
  leasedFields = leasedFields
    or call.join('', 'status', 'running', 'sequenceOfUpdate', '2', 'lastUpdated', call.nowText, 'lease', lease.runner)
  redis.call('APPEND', key, leasedFields)
  leasedCount = leasedCount + 1
  packedById[txId] = 'journal' .. packed .. leasedFields
  return true
end

-- Unless a hook or a long poll must be notified, only four fields change.
local function leaseHash(txId, key)
  local status, permit, evictedSequence, sequence, size, hooks, watching = unpack(
    redis.call('HMGET', key, 'status', 'permit', 'evictedSequence', 'sequenceOfUpdate', 'size', 'hooks', 'watchers')
  )
  if not runQueue.isReady({ status = status, permit = permit, evictedSequence = evictedSequence }) then
    return false
  elseif string.find(hooks or '', '^change') or watchers.watchesChanges(watching) then
    local transaction = require('includes/transaction')
    local tx = transaction.load(txId)
    record.set(tx, 'lease', lease.runner)
    transaction.setStatus(tx, 'running')
    transaction.save(tx)
  else
    -- stylua: ignore
    redis.call('HSET', key,
      'status', 'running', 'sequenceOfUpdate', sequence + 1, 'lastUpdated', call.nowText, 'lease', lease.runner)
    leasedCount = leasedCount + 1
  end
  sizes[txId] = size
  return true
end

-- Returns the txIds of those entries that were ready.
local function leaseEntries(entries)
  local txKeys, txIds = {}, {}
  for index, txId in ipairs(entries) do
    txKeys[index], call.touchedIds[#call.touchedIds + 1] = call.prefix .. txId, txId
  end
  for index, packed in ipairs(#entries > 0 and redis.call('MGET', unpack(txKeys)) or {}) do
    local txId = entries[index]
    local isReady = not packedById[txId]
      and call.isolate(packed and leaseJournal or leaseHash, txId, txKeys[index], packed)
    txIds[#txIds + 1] = isReady and txId or nil
  end
  counters.add('queued', -leasedCount)
  counters.add('running', leasedCount)
  return txIds
end

-- A lease that still has transactions is left to expire, which returns them to the queue.
local function exit(pool)
  scheduler.leavePool(pool, lease.runner)
  if redis.call('EXISTS', lease.getLeasedKey(lease.runner)) == 0 then
    lease.delete(lease.runner)
  end
  return { 'exited' }
end

local function claim()
  local pool, claimSequence, mode, release, leaseMs, capacity = call.readArguments(6)
  if claimSequence == '0' and not scheduler.joinPool(pool) then
    return exit(pool)
  end
  capacity = tonumber(capacity)
  local isWorking = scheduler.isWorking(mode, release)
  local isVerified = not isWorking or storeCheck.isVerified()
  local count = isWorking and isVerified and math.min(capacity, BATCH_SIZE) or 0
  local entries = count > 0 and runQueue.take(pool, count, claimSequence) or {}
  local isQuarantine = runQueue.isQuarantine(pool)
  local hasMore = (#entries == count or isQuarantine) and runQueue.hasEntries(pool)
  local hasCapacity = isWorking and #entries < capacity and not (isQuarantine and #entries > 0)
  if hasMore and not hasCapacity then
    scheduler.scheduleWork(pool, call.now)
  end
  if mode == 'stop' or mode == 'exitIfIdle' and #entries == 0 and isVerified then
    return exit(pool)
  end

  redis.call('ZADD', keys.leases, call.realTime + leaseMs, lease.runner)
  if isWorking then
    scheduler.recordHeartbeat(pool, lease.runner, hasCapacity)
    redis.call('DEL', keys.signal .. ':' .. lease.runner)
  else
    scheduler.leavePool(pool, lease.runner)
    scheduler.scheduleWork('sweeper', call.now + leaseMs)
  end
  local txIds = leaseEntries(entries)
  writes.runChunked('SADD', lease.getLeasedKey(lease.runner), txIds)
  -- Skipped entries used no capacity, so the runner claims again and reports what it has.
  hasMore = hasMore or #txIds < #entries
  return { not isVerified and 'unverified' or hasMore and 'more' or 'empty', call.getSetting('release'), unpack(txIds) }
end

-- If the call is sent again, a transaction may have passed to another runner. Its `lease` field then says so.
local function expand(results)
  for index = 3, #results - 2 do
    local txId = results[index]
    if packedById[txId] then
      results[index] = packedById[txId]
    elseif (tonumber(sizes[txId]) or math.huge) <= CONSTANTS.completeClaimBytes then
      results[index] = record.packAll(txId, 'complete')
    else
      results[index] = call.join('metadata', unpack(record.readFields(record.open(txId), CONSTANTS.claimedFields)))
    end
  end
  return results
end

return lease.runFenced(claim, { expand = expand })
