#!lua flags=allow-oom
-- Stores an API key's description under its hash, or with an empty one, revokes it.
--
-- Args     hash, description
local call = require('includes/call')
local keys = require('includes/keys')

return call.runOnce(function()
  local hash, description = call.readArguments(2)
  if description == '' then
    redis.call('HDEL', keys.apiKeys, hash)
  else
    redis.call('HSET', keys.apiKeys, hash, description)
  end
  return {}
end)
