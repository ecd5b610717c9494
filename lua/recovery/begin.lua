#!lua flags=allow-oom
-- Begins or continues the repair of a shard. An empty shard is repaired like one that is older than Postgres.
--
-- Args     a list of setting and value, for an empty shard
-- Results  the shard's fault, or '' if it has none; then the names and values of `recovery`
local call = require('includes/call')
local keys = require('includes/keys')
local writes = require('includes/writes')

local function begin()
  if not call.getSetting('format') then
    writes.runChunked('HSET', call.meta, call.readList())
    redis.call('HSET', call.meta, 'format', CONSTANTS.format, 'shards', call.shardCount, 'storeFault', 'redisOlder')
    redis.call('HSET', keys.recovery, 'wasEmpty', '1')
  end
  local fault = call.getSetting('storeFault')
  if fault then
    redis.call('HSETNX', keys.recovery, 'startedAt', call.nowText)
  end
  return { fault or '', unpack(redis.call('HGETALL', keys.recovery)) }
end

return call.runIdempotent(begin, { allowsUninstalled = true, allowsStoreFault = true })
