#!lua flags=allow-oom
-- Restores a transaction from the archive. Its fields accumulate, page by page, in a staging key, which replaces its
-- hash when all have arrived, unless it has been restored or evicted since the restore began.
--
-- Item     txId, lookup token (empty if it is offloaded), archived sequence, staging id, field count, the owner whose
--          byte limit applies (or empty), fields
-- Result   'restored' | 'staged' | 'stale' | 'expired' | 'tooManyBytes'
local archiving = require('includes/archiving')
local call = require('includes/call')
local counters = require('includes/counters')
local deadlines = require('includes/deadlines')
local keys = require('includes/keys')
local lifecycle = require('includes/lifecycle')
local record = require('includes/record')
local tokens = require('includes/tokens')
local transaction = require('includes/transaction')
local writes = require('includes/writes')

local STAGING_TTL_MS = 60000

local function resumeOffloaded(tx)
  deadlines.remove(keys.restores, tx.id)
  archiving.markLive(tx.id)
  if tx.abortRequested and not transaction.isFinal(tx) then
    lifecycle.removeFromWaitIndex(tx)
    require('includes/ending').finishRequestedAbort(tx)
  elseif not archiving.isInactive(tx) then
    lifecycle.enqueue(tx, not tx.wokeBy)
    transaction.enqueueHook(tx)
  elseif not transaction.isFinal(tx) then
    archiving.scheduleOffload(tx)
  end
  transaction.save(tx)
end

-- The resident fields replace the archived ones. The smaller hash is copied into the larger.
local function mergeStaged(stagingKey, stub)
  local keepsStub = tonumber(stub.residentBytes or 0) > CONSTANTS.singleReadBytes
  local flat = redis.call('HGETALL', keepsStub and stagingKey or stub.key)
  if keepsStub then
    for index = 1, #flat, 2 do
      redis.call('HSETNX', stub.key, flat[index], flat[index + 1])
    end
    redis.call('UNLINK', stagingKey)
  else
    writes.runChunked('HSET', stagingKey, flat)
    redis.call('RENAME', stagingKey, stub.key)
  end
end

-- Retention keeps a family together, so a child stays while its parent is unfinished.
local function isExpired(stagingKey)
  local completionTime, parentId = unpack(redis.call('HMGET', stagingKey, 'completionTime', 'parent'))
  if tonumber(completionTime) >= (tonumber(call.getSetting('prunedBefore')) or 0) then
    return false
  end
  local parent = parentId and record.load(parentId, { 'status' })
  return not (parent and parent.status and not transaction.isFinal(parent))
end

local function restore()
  local txId, token, sequence, stagingId, fieldCount, limitedOwner = call.readArguments(6)
  local stagingKey, stub = keys.staging .. ':' .. stagingId, record.load(txId, { 'evictedSequence', 'residentBytes' })
  local isOffloaded = token == '' and stub.evictedSequence == sequence
  local rejection = not isOffloaded and not tokens.isValid(txId, token) and 'stale'
    or limitedOwner ~= '' and counters.hasReachedByteLimit(limitedOwner) and 'tooManyBytes'
  if rejection then
    redis.call('UNLINK', stagingKey)
    return rejection
  end
  redis.call('HSET', stagingKey, unpack(call.argv, call.readRange()))
  if redis.call('HLEN', stagingKey) < tonumber(fieldCount) then
    redis.call('PEXPIRE', stagingKey, STAGING_TTL_MS)
    return 'staged'
  elseif not isOffloaded and isExpired(stagingKey) then
    redis.call('UNLINK', stagingKey)
    return 'expired'
  end

  redis.call('PERSIST', stagingKey)
  mergeStaged(stagingKey, stub)
  -- Its entry in `externalIds` was deleted when it left. After retention, that entry may be a newer transaction's.
  redis.call('HDEL', stub.key, 'evictedSequence', 'residentBytes', 'externalDigest')
  local tx = transaction.load(txId)
  if isOffloaded then
    counters.addUsage(tx.owner, 0, tx.size - (stub.residentBytes or 0))
    resumeOffloaded(tx)
  else
    tokens.invalidate(txId)
    counters.addUsage(tx.owner, 0, transaction.getResidentBytes(tx))
    archiving.scheduleEviction(txId .. ' ' .. sequence)
  end
  return 'restored'
end

return call.runOnce(call.forEachItem(restore))
