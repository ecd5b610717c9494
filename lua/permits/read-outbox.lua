#!lua flags=allow-oom
-- Deletes the messages that other shards have applied, and reads the next ones.
--
-- Args     a list of shard and how many of this shard's messages it has applied in all
-- Results  for each shard that has messages waiting: shard, how many came before these, how many wait, the next ones
local call = require('includes/call')
local keys = require('includes/keys')
local outbox = require('includes/outbox')

local BATCH_SIZE = 100

local function getDeletedCount(shard)
  return tonumber(redis.call('HGET', keys.messageCounts, 'to ' .. shard)) or 0
end

local function readOutbox()
  local first, last = call.readRange()
  for index = first, last, 2 do
    local shard, appliedCount = call.argv[index], tonumber(call.argv[index + 1])
    local count = appliedCount - getDeletedCount(shard)
    if count > 0 then
      redis.call('LTRIM', outbox.getKey(shard), count, -1)
      redis.call('HSET', keys.messageCounts, 'to ' .. shard, appliedCount)
    end
  end
  local results = {}
  for _, shard in ipairs(redis.call('SMEMBERS', keys.outboxes)) do
    local messages = redis.call('LRANGE', outbox.getKey(shard), 0, BATCH_SIZE - 1)
    if #messages == 0 then
      redis.call('SREM', keys.outboxes, shard)
    else
      local waitingCount = redis.call('LLEN', outbox.getKey(shard))
      results[#results + 1] = call.join(shard, getDeletedCount(shard), waitingCount, unpack(messages))
    end
  end
  return results
end

return call.runIdempotent(readOutbox)
