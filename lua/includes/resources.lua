-- The policy of a resource's permit key: its rate, its concurrency, its circuit breaker and its pauses.
--   permitPending:<key>      set: holders whose run has not been reported as begun
--   resourceStates           hash, JSON by key: `failureCount` consecutive failures, the `firstFailedId` among them,
--                            whether `hasOtherFailures`; `probeAt` while the breaker is open; `pausedUntil`
-- A permit counts against the rate from its grant until `perMs` after its run is known to have begun. So no window has
-- more runs than the rate, however long a permit waits for a runner.
local call = require('includes/call')
local counters = require('includes/counters')
local keys = require('includes/keys')
local pauses = require('includes/pauses')
local permitKeys = require('includes/permit-keys')

-- This bounds the runs that still begin after the breaker has opened or a step has paused the resource.
local MAX_PENDING = 256

local resources = {}

local function getName(key)
  return string.match(key, '=(.+)')
end

local function getPendingKey(key)
  return keys.permitPending .. ':' .. key
end

-- A resource that is no longer deployed has no limits.
function resources.readLimits(key)
  return cjson.decode(call.getSetting('resource:' .. getName(key)) or '{}')
end

function resources.readState(key)
  return cjson.decode(redis.call('HGET', keys.resourceStates, key) or '{}')
end

local function writeState(key, state)
  if next(state) then
    redis.call('HSET', keys.resourceStates, key, cjson.encode(state))
  else
    redis.call('HDEL', keys.resourceStates, key)
  end
end

function resources.takeWaiters(key, maxCount)
  local limits, state = resources.readLimits(key), resources.readState(key)
  local isOpen = limits.circuitBreaker and state.probeAt
  local notBefore = math.max(state.pausedUntil or 0, isOpen or 0)
  if pauses.isPaused('resource ' .. getName(key)) then
    return {}
  elseif notBefore > call.now then
    return {}, nil, notBefore
  end
  local pendingCount = redis.call('SCARD', getPendingKey(key))
  local allowedCount, retryAt = permitKeys.readRate(key, limits)
  local freeCount = math.min(permitKeys.countFree(key, limits.concurrency), MAX_PENDING - pendingCount)
  local total = math.min(maxCount, freeCount, allowedCount - pendingCount, isOpen and 1 or math.huge)
  local granted = permitKeys.takeWaiters(key, 'woken', total)
  if #granted > 0 then
    redis.call('SADD', getPendingKey(key), unpack(granted))
    counters.add('waiting ' .. key, -#granted)
    if isOpen then
      state.probeAt = call.now + limits.circuitBreaker.resetTimeoutMs
      writeState(key, state)
      return granted, 'grantProbe', state.probeAt
    end
  end
  return granted, 'grant', #granted + pendingCount >= allowedCount and retryAt
end

function resources.recordBegin(key, txId)
  if redis.call('SREM', getPendingKey(key), txId) == 1 then
    permitKeys.recordStart(key, resources.readLimits(key), txId)
  end
end

local function recordFailure(state, breaker, txId)
  state.failureCount = (state.failureCount or 0) + 1
  state.firstFailedId = state.firstFailedId or txId
  state.hasOtherFailures = state.hasOtherFailures or state.firstFailedId ~= txId
  if state.failureCount >= breaker.failureThreshold and state.hasOtherFailures then
    state.probeAt = call.now + breaker.resetTimeoutMs
  end
end

-- `result` is 'success' if the run returned, 'failure' if it threw or timed out, 'unused' if the transaction never took
-- the permit, or else empty. While the breaker is open, only a probe can close it.
function resources.recordRelease(key, txId, result, pauseMs, isProbe)
  if result == 'unused' then
    redis.call('SREM', getPendingKey(key), txId)
  else
    resources.recordBegin(key, txId)
  end
  local breaker, state = resources.readLimits(key).circuitBreaker, resources.readState(key)
  local hadState = next(state)
  local pausedUntil = math.max(state.pausedUntil or 0, call.now + (pauseMs or 0))
  if not breaker or result == 'success' and (isProbe == '1' or not state.probeAt) then
    state = {}
  elseif result == 'failure' and not state.probeAt then
    recordFailure(state, breaker, txId)
  elseif result == 'unused' and isProbe == '1' and state.probeAt then
    state.probeAt = call.now
  end
  state.pausedUntil = pausedUntil > call.now and pausedUntil or nil
  if hadState or next(state) then
    writeState(key, state)
  end
end

return resources
