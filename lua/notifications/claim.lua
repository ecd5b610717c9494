#!lua flags=allow-oom
-- A notification worker's heartbeat: leases it the next notifications.
--
-- Args     pool, worker, claim sequence (0 joins the pool), mode and release (as for transactions/claim), leaseMs,
--          capacity, the most attempts in flight for one partition, a list of partition and its attempts in flight
-- Results  'more' | 'empty' | 'unverified' | 'exited'; release; webhookRetries; milliseconds until one is due, or -1;
--          then for each notification: id, partition, token, event number, retryCount, offloaded bytes, and
--          for a provider event: reason, reference digest, unhandledTime, txId, progress, the event
--          for a transaction: url, event type, event time, the summary's fields
local call = require('includes/call')
local deadlines = require('includes/deadlines')
local events = require('includes/events')
local notifications = require('includes/notifications')
local record = require('includes/record')
local roundRobin = require('includes/round-robin')
local scheduler = require('includes/scheduler')
local storeCheck = require('includes/store-check')
local summary = require('includes/summary')
local transaction = require('includes/transaction')

local BATCH_SIZE = 100
local MAX_REPLY_BYTES = 1048576
local MAX_SPREAD_MS = 300000

local pool, worker, claimSequence, mode, release, leaseMs, capacity, maxPerPartition = call.readArguments(8)
local kind, attemptsKey = notifications.getKind(pool), notifications.getAttemptsKey(pool)
local token = worker .. '#' .. claimSequence
local PHASE, EXPIRY_COUNT = kind .. '_phase', kind .. '_expiryCount'
local FIELDS = transaction.listFields(PHASE, kind .. '_event', kind .. '_retryCount', 'webhook_host', 'archiveBatch')
capacity = tonumber(capacity)

local function readAllowances()
  local allowances = setmetatable({}, {
    __index = function()
      return tonumber(maxPerPartition)
    end,
  })
  local first, last = call.readRange()
  for index = first, last, 2 do
    allowances[call.argv[index]] = maxPerPartition - call.argv[index + 1]
  end
  return allowances
end

-- An attempt that crashes its worker ends the attempts beside it too. From the second expired lease in a row, each
-- therefore waits for a time of its own, which separates them.
local function promote(id)
  local subject, expiryCount = transaction.load(id, FIELDS), 0
  if not subject[PHASE] or subject[PHASE] == 'ready' then
    return
  elseif subject[PHASE] ~= 'waiting' then
    expiryCount = (tonumber(subject[EXPIRY_COUNT]) or 0) + 1
    record.set(subject, EXPIRY_COUNT, expiryCount)
  end
  if expiryCount > 1 then
    local random = tonumber(string.sub(redis.sha1hex(id .. expiryCount), 1, 7), 16)
    notifications.delay(subject, pool, call.now + random % math.min(2 ^ expiryCount * 1000, MAX_SPREAD_MS))
  else
    notifications.markReady(subject, pool)
  end
  transaction.write(subject)
end

local byteCount = 0

-- Returns whether it leased the notification. Once the reply is large, the rest return to the queue.
local function leaseNotification(id)
  local subject = transaction.load(id, FIELDS)
  if subject[PHASE] ~= 'ready' then
    return false
  elseif byteCount > MAX_REPLY_BYTES then
    roundRobin.push(pool, notifications.getPartition(subject, kind), id)
    return false
  end
  byteCount = byteCount + (subject.size or redis.call('HSTRLEN', subject.key, 'event'))
  record.set(subject, PHASE, token)
  transaction.write(subject)
  deadlines.add(attemptsKey, id, call.now + leaseMs)
  return true
end

local function claim()
  if claimSequence == '0' and not scheduler.joinPool(pool) then
    return { 'exited' }
  end
  for _, id in ipairs(deadlines.takeDue(attemptsKey, BATCH_SIZE)) do
    call.isolate(promote, id)
  end
  local isWorking = scheduler.isWorking(mode, release)
  local isVerified = not isWorking or storeCheck.isVerified()
  local count = isWorking and isVerified and math.min(capacity, BATCH_SIZE) or 0
  local ids = roundRobin.take(pool, count, {}, readAllowances())
  if roundRobin.hasEntries(pool) and (not isWorking or #ids == capacity) then
    scheduler.scheduleWork(pool, call.now)
  end
  if not isWorking or mode == 'exitIfIdle' and #ids == 0 and isVerified then
    scheduler.leavePool(pool, worker)
    return { (mode == 'work' or mode == 'drain') and 'empty' or 'exited' }
  end
  scheduler.recordHeartbeat(pool, worker, #ids < capacity)
  local results = { 'empty' }
  for _, id in ipairs(ids) do
    results[#results + 1] = call.isolate(leaseNotification, id) and id or nil
  end
  local hasMore = #ids > 0 and (#ids == count or #results <= #ids) and roundRobin.hasEntries(pool)
  results[1] = not isVerified and 'unverified' or hasMore and 'more' or 'empty'
  return results
end

local function packNotification(subject)
  local partition = notifications.getPartition(subject, kind)
  local head = call.join(
    subject.id,
    partition,
    token,
    subject[kind .. '_event'],
    subject[kind .. '_retryCount'] or '0',
    subject.evictedSequence and subject.size or 0
  )
  local isEvent = events.isEvent(subject.id)
  local names = isEvent and { 'reason', 'referenceDigest', 'unhandledTime', 'eventTxId', 'progress', 'event' }
    or { 'webhook', 'webhook_type', 'webhook_eventTime' }
  local values = redis.call('HMGET', subject.key, unpack(names))
  for index = 1, #names do
    values[index] = values[index] or ''
  end
  head = call.join(head, unpack(values))
  return isEvent and head or summary.pack(subject, head)
end

local function expand(results)
  local nextDueAt = deadlines.getEarliest(attemptsKey)
  local waitMs = nextDueAt < math.huge and math.max(nextDueAt - call.now, 0) or -1
  local reply = { results[1], call.getSetting('release'), call.getSetting('webhookRetries'), waitMs }
  for index = 2, #results do
    local subject = record.load(results[index], FIELDS)
    reply[#reply + 1] = subject[PHASE] == token and packNotification(subject) or nil
  end
  return reply
end

return call.runOnce(claim, { expand = expand })
