#!lua
-- Args     'recovery', 'apiKeys', 'references' or 'messageCounts'; whether to delete it first; fields
local call = require('includes/call')
local keys = require('includes/keys')
local outbox = require('includes/outbox')
local recovery = require('includes/recovery')
local writes = require('includes/writes')

return recovery.run(function()
  local name, replaces = call.readArguments(2)
  if replaces ~= '' then
    redis.call('UNLINK', keys[name])
  end
  -- The counts number the messages in the outboxes, so those are deleted with them.
  for shard = 0, replaces ~= '' and name == 'messageCounts' and call.shardCount - 1 or -1 do
    redis.call('UNLINK', outbox.getKey(shard))
  end
  writes.runChunked('HSET', keys[name], call.readList())
  return {}
end)
