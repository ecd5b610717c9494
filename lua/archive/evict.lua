#!lua flags=allow-oom
-- Deletes finished transactions whose time has come, if Postgres holds their current state.
local batches = require('includes/batches')
local call = require('includes/call')
local counters = require('includes/counters')
local deadlines = require('includes/deadlines')
local keys = require('includes/keys')
local writes = require('includes/writes')

local MAX_TRANSACTIONS = 500

local evictedKeys, examinedCount = {}, 0

local function evictBatch(batchId)
  local txIds, digests, bytesByOwner, isExcluded = batches.readIndex(batchId)
  examinedCount = examinedCount + #txIds
  for index, txId in ipairs(txIds) do
    if not isExcluded[txId] then
      evictedKeys[#evictedKeys + 1] = call.prefix .. txId
      if digests[index] then
        writes.defer('HDEL', keys.externalIds, digests[index])
      end
    end
  end
  for _, pair in ipairs(bytesByOwner) do
    counters.addUsage(pair[1], 0, -pair[2])
  end
  counters.add('batches', -1)
  redis.call('UNLINK', batches.getIndexKey(batchId), batches.getExcludedKey(batchId))
end

local function evictTransaction(txId, archivedSequence)
  local key = call.prefix .. txId
  local sequence, digest, owner, size =
    unpack(redis.call('HMGET', key, 'sequenceOfUpdate', 'externalDigest', 'owner', 'size'))
  examinedCount = examinedCount + 1
  if sequence == archivedSequence then
    evictedKeys[#evictedKeys + 1] = key
    counters.addUsage(owner, 0, -(CONSTANTS.overheadBytes + size))
    if digest then
      writes.defer('HDEL', keys.externalIds, digest)
    end
  end
end

local function evict()
  for _, member in ipairs(deadlines.listDue(keys.evictions, MAX_TRANSACTIONS)) do
    local txId, sequence = string.match(member, '(%S+) (%d+)')
    deadlines.remove(keys.evictions, member)
    call.isolate(txId and evictTransaction or evictBatch, txId or member, sequence)
    if examinedCount >= MAX_TRANSACTIONS then
      break
    end
  end
  if #evictedKeys > 0 then
    redis.call('UNLINK', unpack(evictedKeys))
  end
  return {}
end

return call.runIdempotent(evict)
