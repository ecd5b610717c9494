-- The holders and the waiters of each permit key. includes/permits lists the kinds of key. An idle key has no data.
--   permitHolders:<key>      set: the transactions that hold a permit
--   permitStarts:<key>       sorted set: what counts against its rate, by time
--   permit:<class>:<key>     round-robin queues of waiters. The class 'new' is for starts under a throttle's rate.
--   permitTimers             deadline set: every key that has waiters, by when to try them again
local call = require('includes/call')
local deadlines = require('includes/deadlines')
local keys = require('includes/keys')
local permitMessages = require('includes/permit-messages')
local roundRobin = require('includes/round-robin')
local scheduler = require('includes/scheduler')

local MAX_GRANTS_PER_CALL = 128

local permitKeys = { handlers = {} }
local changedKeys = {}
local remainingGrants, recordedCount = MAX_GRANTS_PER_CALL, 0

function permitKeys.getHoldersKey(key)
  return keys.permitHolders .. ':' .. key
end

-- How many more holders `concurrency` allows.
function permitKeys.countFree(key, concurrency)
  return concurrency and concurrency - redis.call('SCARD', permitKeys.getHoldersKey(key)) or math.huge
end

-- Returns how many more starts the rate allows now, and when the oldest start leaves its window.
function permitKeys.readRate(key, limits)
  if not limits.rate then
    return math.huge, math.huge
  end
  local startsKey = keys.permitStarts .. ':' .. key
  redis.call('ZREMRANGEBYSCORE', startsKey, '-inf', call.now - limits.perMs)
  return limits.rate - redis.call('ZCARD', startsKey), deadlines.getEarliest(startsKey) + limits.perMs
end

function permitKeys.recordStart(key, limits, txId)
  if limits.rate then
    local startsKey = keys.permitStarts .. ':' .. key
    recordedCount = recordedCount + 1
    redis.call('ZADD', startsKey, call.nowText, call.join(txId, call.nowText, call.micros, recordedCount))
    redis.call('PEXPIRE', startsKey, limits.perMs)
  end
end

function permitKeys.takeWaiters(key, class, total, granted)
  return roundRobin.take('permit:' .. class .. ':' .. key, total, granted or {})
end

-- Each takes up to `maxCount` waiters, and returns them, the message to send them, and when to try again if a time
-- is known.
local policies = {}

function policies.mutex(key, maxCount)
  return permitKeys.takeWaiters(key, 'woken', math.min(maxCount, permitKeys.countFree(key, 1))), 'grant'
end

function policies.pause(key, maxCount)
  local isPaused = require('includes/pauses').isPaused(string.match(key, '=(.+)'))
  return permitKeys.takeWaiters(key, 'woken', isPaused and 0 or maxCount), 'dismiss'
end

function policies.resource(key, maxCount)
  return require('includes/resources').takeWaiters(key, maxCount)
end

-- Waiters that have run before go first, and do not count against the rate.
function policies.throttle(key, maxCount)
  local pipeline = string.match(key, '%S+')
  local limits = cjson.decode(call.getSetting('throttle:' .. pipeline) or '{}')
  local isObsolete = limits.byOwner == (key == pipeline)
  limits = isObsolete and {} or limits
  local total = math.min(maxCount, permitKeys.countFree(key, limits.concurrency))
  local granted = permitKeys.takeWaiters(key, 'woken', total)
  local wokenCount, allowedCount = #granted, permitKeys.readRate(key, limits)
  permitKeys.takeWaiters(key, 'new', math.min(total, wokenCount + allowedCount), granted)
  for index = wokenCount + 1, #granted do
    permitKeys.recordStart(key, limits, granted[index])
  end
  local retryAt = #granted - wokenCount >= allowedCount and select(2, permitKeys.readRate(key, limits))
  return granted, isObsolete and 'dismiss' or 'grant', retryAt
end

local function scheduleRetry(key, time)
  if not (roundRobin.hasEntries('permit:woken:' .. key) or roundRobin.hasEntries('permit:new:' .. key)) then
    return deadlines.remove(keys.permitTimers, key)
  end
  deadlines.add(keys.permitTimers, key, time < math.huge and time or '+inf')
  scheduler.scheduleWork('sweeper', time)
end

-- Grants what the installed limits allow, to owners round-robin. A shard under repair may not know every holder yet.
function permitKeys.grant(key)
  if call.storeFault then
    return scheduleRetry(key, call.now)
  end
  local granted, type, retryAt = policies[permitMessages.getKind(key)](key, remainingGrants)
  scheduleRetry(key, #granted == remainingGrants and call.now or retryAt or math.huge)
  remainingGrants = remainingGrants - #granted
  if #granted > 0 and type ~= 'dismiss' then
    redis.call('SADD', permitKeys.getHoldersKey(key), unpack(granted))
  end
  for _, txId in ipairs(granted) do
    permitMessages.sendToTransaction(type, key, txId)
  end
end

function permitKeys.grantChangedKeys()
  local changed = changedKeys
  changedKeys = {}
  for key in pairs(changed) do
    call.isolate(permitKeys.grant, key)
  end
end

function permitKeys.handlers.request(key, txId, owner, class)
  local kind = permitMessages.getKind(key)
  -- A repaired transaction requests again, and its first grant may have been lost.
  if kind == 'mutex' and redis.call('SISMEMBER', permitKeys.getHoldersKey(key), txId) == 1 then
    return permitMessages.sendToTransaction('grant', key, txId)
  end
  roundRobin.push('permit:' .. class .. ':' .. key, owner, txId)
  if kind == 'resource' then
    require('includes/counters').add('waiting ' .. key, 1)
  end
  changedKeys[key] = true
end

function permitKeys.handlers.hold(key, txId)
  redis.call('SADD', permitKeys.getHoldersKey(key), txId)
end

-- The run under a resource's permit has begun.
function permitKeys.handlers.begin(key, txId)
  require('includes/resources').recordBegin(key, txId)
  changedKeys[key] = true
end

-- Releasing is idempotent.
function permitKeys.handlers.release(key, txId, ...)
  if redis.call('SREM', permitKeys.getHoldersKey(key), txId) == 1 then
    if permitMessages.getKind(key) == 'resource' then
      require('includes/resources').recordRelease(key, txId, ...)
    end
    changedKeys[key] = true
  end
end

return permitKeys
