-- Messages to other shards. Each waits in 'outbox:<shard>' for the sweeper, which relays them once and in order.
local call = require('includes/call')
local keys = require('includes/keys')
local scheduler = require('includes/scheduler')
local writes = require('includes/writes')

local outbox = {}

function outbox.getKey(shard)
  return keys.outbox .. ':' .. shard
end

function outbox.send(shard, message)
  writes.defer('RPUSH', outbox.getKey(shard), cjson.encode(message))
  writes.defer('SADD', keys.outboxes, shard)
  scheduler.scheduleWork('sweeper', call.now)
end

return outbox
