#!lua
-- Starts transactions. It lacks `allow-oom`, so a full Redis refuses it.
--
-- Item     random, owner, transactionType, externalDigest, lookup token, startAt, size, packed fields; then a
--          list of the `by` of the pipeline's mutex or '', the digest of that value, and any other mutex key
-- Result   'queued' or 'sleeping', txId, and '1' if it has a mutex
--          'repeat', txId          the externalId has been used
--          'lookup', token         it may have been used: query Postgres, and if it has not, send the token
--          'mutex', by             the pipeline has a mutex: send the digest of the input's value at that path
--          'lost'                  it has been used by a transaction that a restored backup of Postgres lacks
--          'unverified' | 'unknownType' | 'tooManyUnfinished' | 'tooManyBytes'
local call = require('includes/call')
local counters = require('includes/counters')
local fingerprints = require('includes/fingerprints')
local keys = require('includes/keys')
local lifecycle = require('includes/lifecycle')
local storeCheck = require('includes/store-check')
local writes = require('includes/writes')

local pipelines = {}

local function getPipeline(name)
  if pipelines[name] == nil then
    local text = call.getSetting('pipeline:' .. name)
    pipelines[name] = text and cjson.decode(text)
  end
  return pipelines[name]
end

-- Returns the result for an externalId whose fingerprint is stored, or nothing if Postgres has said that it is new.
local function checkRepeat(digest, token, random, usesToken)
  writes.flush(keys.externalIds)
  local earlierId, tokens = redis.call('HGET', keys.externalIds, digest), require('includes/tokens')
  if earlierId then
    return call.join('repeat', earlierId)
  elseif not tokens.isValid(digest, token) then
    return call.join('lookup', tokens.take(digest, random))
  elseif fingerprints.isLost(digest) then
    return 'lost'
  elseif usesToken then
    tokens.invalidate(digest)
  end
end

local function checkLimits(owner, pipeline)
  if not pipeline then
    return 'unknownType'
  end
  local unfinishedCount, byteCount = counters.readUsage(owner)
  return unfinishedCount >= pipeline.maxUnfinished and 'tooManyUnfinished'
    or byteCount >= pipeline.maxBytes and 'tooManyBytes'
end

-- Returns the value of the field `mutexes`, or a rejection as its second result.
local function readMutexes(owner, pipeline)
  local first, last = call.readRange()
  if first > last and not pipeline.mutex then
    return nil
  end
  local by, digest, otherKey = unpack(call.argv, first, last)
  if not pipeline.mutex then
    return otherKey
  elseif by ~= pipeline.mutex.by then
    return nil, call.join('mutex', pipeline.mutex.by)
  end
  return (otherKey and otherKey .. '|' or '') .. 'mutex=' .. pipeline.mutex.name .. ' ' .. owner .. ' ' .. digest
end

local function start()
  local random, owner, transactionType, digest, token, startAt, size, packed = call.readArguments(8)
  local mayBeRepeat, bucketKey, fingerprint
  if digest ~= '' then
    if not storeCheck.isVerified() then
      return 'unverified'
    end
    mayBeRepeat, bucketKey, fingerprint = fingerprints.mayContain(digest)
  end
  local pipeline = getPipeline(transactionType)
  local mutexes, rejection
  if pipeline then
    mutexes, rejection = readMutexes(owner, pipeline)
  end
  rejection = mayBeRepeat and checkRepeat(digest, token, random, not rejection)
    or rejection
    or checkLimits(owner, pipeline)
  if rejection then
    return rejection
  end

  local txId = lifecycle.create(random, owner, pipeline, size, packed)
  if digest ~= '' then
    fingerprints.add(digest, bucketKey, fingerprint)
    writes.defer('HSET', keys.externalIds, digest, txId)
  end
  local throttle = pipeline.throttle and transactionType .. (pipeline.throttle == 'owner' and ' ' .. owner or '')
  local status = lifecycle.admit(txId, owner, pipeline, throttle, mutexes, startAt ~= '' and tonumber(startAt))
  return mutexes and call.join(status, txId, '1') or status .. CONSTANTS.separator .. txId
end

return call.runOnce(call.forEachItem(start))
