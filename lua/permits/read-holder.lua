#!lua flags=no-writes
-- Args     a mutex's key
-- Results  the shard of the key and, if that is this shard, any holder
local call = require('includes/call')
local permitKeys = require('includes/permit-keys')
local permitMessages = require('includes/permit-messages')

return call.runIdempotent(function()
  local key = call.readArguments(1)
  return { permitMessages.getKeyShard(key), redis.call('SRANDMEMBER', permitKeys.getHoldersKey(key)) or nil }
end)
