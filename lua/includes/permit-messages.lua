-- Messages between a transaction (includes/permits) and a permit key (includes/permit-keys), which may be on different
-- shards. Those within a shard are applied when the script ends. A message is its type and that handler's arguments.
local call = require('includes/call')

local permitMessages = {}
local localMessages = {}

function permitMessages.send(shard, message)
  if shard == call.shard then
    localMessages[#localMessages + 1] = message
  else
    require('includes/outbox').send(shard, message)
  end
end

-- 'mutex', 'resource', 'pause' or 'throttle'.
function permitMessages.getKind(key)
  return string.match(key, '^(%a+)=') or 'throttle'
end

-- A key lives on the shard that it hashes to, except that every shard has its own queue for a pause.
function permitMessages.getKeyShard(key)
  if call.shardCount == 1 or permitMessages.getKind(key) == 'pause' then
    return call.shard
  end
  return tonumber(string.sub(redis.sha1hex(key), 1, 7), 16) % call.shardCount
end

function permitMessages.sendToKey(type, key, ...)
  permitMessages.send(permitMessages.getKeyShard(key), { type, key, ... })
end

function permitMessages.sendToTransaction(type, key, txId)
  local shard = tonumber(string.sub(txId, CONSTANTS.txIdShardStart + 1, CONSTANTS.txIdShardStart + 2), 16)
  permitMessages.send(shard, { type, key, txId })
end

local function applyMessage(type, ...)
  local handler = require('includes/permit-keys').handlers[type] or require('includes/permits').handlers[type]
  handler(...)
end

-- A message may cause others. Each key grants once for all the messages that reached it together.
call.addFinalizer('permits', function()
  while #localMessages > 0 do
    local messages = localMessages
    localMessages = {}
    for _, message in ipairs(messages) do
      call.isolate(applyMessage, unpack(message))
    end
    require('includes/permit-keys').grantChangedKeys()
  end
end)

return permitMessages
