-- Moves an unfinished transaction between a queue, a sleep and the stuck index. The caller saves it.
local archiving = require('includes/archiving')
local call = require('includes/call')
local counters = require('includes/counters')
local deadlines = require('includes/deadlines')
local keys = require('includes/keys')
local record = require('includes/record')
local runQueue = require('includes/run-queue')
local scheduler = require('includes/scheduler')
local transaction = require('includes/transaction')
local writes = require('includes/writes')

local TX_ID, OWNER, SIZE = call.join('', 'txId', ''), call.join('', 'owner', ''), call.join('', 'size', '')

local lifecycle = {}
local createdCount, idPrefix = 0, nil

-- Stores a new transaction, and returns its txId. The caller must then `admit` it. `pipeline` has its `name`, `plan`,
-- `nodeGroup` and any `hooks`. `packed` has further fields, in the format of includes/journal.
--
-- A txId is 'tx-', the time in milliseconds (11 digits), an order within that (3), the shard (2), and 24 at random.
function lifecycle.create(random, owner, pipeline, size, packed)
  idPrefix = idPrefix or string.format('tx-%011x', call.now)
  local txId = idPrefix .. string.format('%03x%02x', call.micros * 3 + createdCount, call.shard) .. random
  createdCount = createdCount + 1
  call.touchedIds[#call.touchedIds + 1] = txId
  -- A journal that ends with this status has not been claimed.
  -- stylua: ignore
  pipeline.packedFields = pipeline.packedFields or call.join('', 'transactionType', pipeline.name,
    'plan', pipeline.plan, 'nodeGroup', pipeline.nodeGroup, 'startTime', call.nowText, 'lastUpdated', call.nowText,
    'sequenceOfUpdate', '1', 'status', 'queued')
  local key, fields =
    call.prefix .. txId, TX_ID .. txId .. OWNER .. owner .. SIZE .. size .. packed .. pipeline.packedFields
  if #packed <= CONSTANTS.completeClaimBytes then
    redis.call('SET', key, fields)
  else
    writes.runChunked('HSET', key, require('includes/journal').split(fields))
  end
  archiving.markLive(txId)
  counters.add('queued', 1)
  counters.addUsage(owner, 1, CONSTANTS.overheadBytes + size)
  counters.addToMinute(pipeline.name .. ' started', 1)
  return txId
end

-- Releases what a transaction holds only while it is queued or running, and withdraws any request.
function lifecycle.releaseRunPermits(tx)
  if tx.throttle or tx.resource or tx.permit then
    local permits = require('includes/permits')
    if tx.permit then
      permits.withdrawRequest(tx)
    end
    permits.release(tx, 'throttle')
    permits.release(tx, 'resource')
  end
end

function lifecycle.releaseAllPermits(tx)
  lifecycle.releaseRunPermits(tx)
  if tx.mutexes then
    require('includes/permits').release(tx, 'mutex')
  end
end

-- Puts the transaction under another throttle, or under none. With `isStart` it counts against that throttle's rate.
function lifecycle.setThrottle(tx, throttle, isStart)
  if throttle ~= (tx.throttle or false) then
    if tx.throttle then
      require('includes/permits').release(tx, 'throttle')
    end
    record.set(tx, 'throttle', throttle)
    record.set(tx, 'throttleStart', throttle and isStart and '1')
  end
end

-- An offloaded transaction acquires its permits when it has been restored.
function lifecycle.enqueue(tx, isNew)
  transaction.setStatus(tx, 'queued')
  local needsPermits = not tx.evictedSequence and (tx.throttle or tx.mutexes or tx.resource)
  if not (needsPermits and require('includes/permits').acquireNext(tx)) then
    runQueue.push(tx, isNew)
  end
end

function lifecycle.addTimer(txId, time)
  deadlines.add(keys.timers, txId, time)
  scheduler.scheduleWork('sweeper', time)
end

function lifecycle.sleep(tx, wakeTime, wakeSwitch)
  lifecycle.releaseRunPermits(tx)
  transaction.setStatus(tx, 'sleeping')
  record.set(tx, 'retry_wakeSwitch', wakeSwitch)
  record.set(tx, 'retry_wakeTime', wakeTime and string.format('%d', wakeTime))
  if wakeTime then
    lifecycle.addTimer(tx.id, wakeTime)
  end
  archiving.scheduleOffload(tx)
end

-- Queues a new transaction, or puts it to sleep until `startAt`, and returns its status. `throttle` and `mutexes` are
-- the values of those fields, if it has any.
function lifecycle.admit(txId, owner, pipeline, throttle, mutexes, startAt)
  local isDelayed = startAt and startAt > call.now
  if not (throttle or mutexes or isDelayed or pipeline.hooks) then
    runQueue.pushReady(pipeline.nodeGroup, owner, txId, true)
    return 'queued'
  end
  local tx = transaction.load(txId, lifecycle.listWakeFields())
  record.set(tx, 'hooks', pipeline.hooks)
  record.set(tx, 'mutexes', mutexes)
  record.set(tx, 'notBefore', mutexes and isDelayed and string.format('%d', startAt))
  lifecycle.setThrottle(tx, throttle or false, true)
  if isDelayed and not mutexes then
    lifecycle.sleep(tx, startAt)
  else
    transaction.enqueueHook(tx)
    lifecycle.enqueue(tx, true)
  end
  transaction.write(tx)
  return tx.status
end

-- Takes a sleeping or stuck transaction out of the indexes of that status.
function lifecycle.removeFromWaitIndex(tx)
  archiving.unscheduleSnapshot(tx.id)
  if tx.status == 'stuck' then
    writes.defer('ZREM', keys.stuck, tx.id)
    record.clear(tx, 'completionNote')
    if tx.parent then
      redis.call('SREM', keys.stuckChildren .. ':' .. tx.parent, tx.id)
    end
    return
  end
  if tx.retry_wakeTime then
    deadlines.remove(keys.timers, tx.id)
  end
  record.clear(tx, 'retry_wakeTime')
  record.clear(tx, 'retry_wakeSwitch')
end

-- The fields that a wake reads, and those that are given.
function lifecycle.listWakeFields(...)
  -- stylua: ignore
  return transaction.listFields('nodeGroup', 'retry_wakeTime', 'retry_wakeSwitch', 'crashes',
    'throttle', 'mutexes', 'resource', ...)
end

-- Without a `cause`, `wokeBy` keeps the value that the sleep set for its timer.
function lifecycle.wake(tx, cause)
  lifecycle.removeFromWaitIndex(tx)
  if cause then
    record.set(tx, 'wokeBy', cause)
  end
  lifecycle.enqueue(tx, not cause and not tx.evictedSequence and not tx.wokeBy)
end

return lifecycle
