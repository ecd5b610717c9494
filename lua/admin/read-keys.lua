#!lua flags=no-writes
-- Args     an API key's hash; or '' and a cursor, to page through all keys
-- Results  the next cursor ('0' at the end), then the keys' descriptions
local call = require('includes/call')
local keys = require('includes/keys')

return call.runIdempotent(function()
  local hash, cursor = call.readArguments(2)
  if hash ~= '' then
    return { '0', redis.call('HGET', keys.apiKeys, hash) or nil }
  end
  local nextCursor, flat = unpack(redis.call('HSCAN', keys.apiKeys, cursor, 'COUNT', 1000))
  local results = { nextCursor }
  for index = 2, #flat, 2 do
    results[#results + 1] = flat[index]
  end
  return results
end)
