#!lua flags=allow-oom
-- Applies those of another shard's messages that this shard has not applied yet.
--
-- Args     the sending shard, how many of its messages came before these, the messages
-- Results  how many of its messages have now been applied in all
local call = require('includes/call')
local keys = require('includes/keys')
local permitMessages = require('includes/permit-messages')

local function applyMessages()
  local shard, offset = call.readArguments(2)
  local appliedCount = tonumber(redis.call('HGET', keys.messageCounts, 'from ' .. shard)) or 0
  for index, message in ipairs(call.readList()) do
    if offset + index > appliedCount then
      appliedCount = offset + index
      permitMessages.send(call.shard, cjson.decode(message))
    end
  end
  redis.call('HSET', keys.messageCounts, 'from ' .. shard, appliedCount)
  return { appliedCount }
end

return call.runOnce(applyMessages)
