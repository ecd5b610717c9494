#!lua flags=allow-oom
-- Installs an app on this shard. Its settings, pipelines, limits, schemas and schedules replace the old ones. Its plans
-- and the rights of its pipelines are added to the old ones, which unfinished transactions may still need.
--
-- Args     a list of setting and value, a list of plan id and plan
local call = require('includes/call')
local keys = require('includes/keys')
local scheduler = require('includes/scheduler')
local writes = require('includes/writes')

local REPLACED_KINDS =
  { pipeline = true, throttle = true, resource = true, schema = true, hasSchemas = true, retention = true }

local function install()
  for _, field in ipairs(redis.call('HKEYS', call.meta)) do
    if REPLACED_KINDS[string.match(field, '^%a*')] then
      redis.call('HDEL', call.meta, field)
    end
  end
  writes.runChunked('HSET', call.meta, call.readList())
  writes.runChunked('HSET', keys.plans, call.readList())
  if call.shard == 0 then
    require('includes/schedules').install(call.getSetting('scheduleNames') or '')
  end
  redis.call('HSET', call.meta, 'format', CONSTANTS.format, 'shards', call.shardCount)
  -- The new limits may admit waiters, so every permit key that has some becomes due.
  if redis.call('ZUNIONSTORE', keys.permitTimers, 1, keys.permitTimers, 'WEIGHTS', 0) > 0 then
    scheduler.scheduleWork('sweeper', call.now)
  end
  return {}
end

return call.runIdempotent(install, { allowsUninstalled = true, allowsStoreFault = true })
