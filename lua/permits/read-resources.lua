#!lua flags=no-writes
-- Results  the `pauses` (see includes/pauses), then JSON for each installed resource whose key is on this shard
local call = require('includes/call')
local counters = require('includes/counters')
local permitKeys = require('includes/permit-keys')
local permitMessages = require('includes/permit-messages')
local resources = require('includes/resources')

local function readResources()
  local results = { call.pauses or '' }
  for name in string.gmatch(call.getSetting('resources') or '', '%S+') do
    local key = 'resource=' .. name
    if permitMessages.getKeyShard(key) == call.shard then
      local state = resources.readState(key)
      results[#results + 1] = cjson.encode({
        name = name,
        running = redis.call('SCARD', permitKeys.getHoldersKey(key)),
        waiting = counters.read('waiting ' .. key),
        circuitBreaker = state.probeAt and resources.readLimits(key).circuitBreaker and 'open' or 'closed',
        pausedUntil = (state.pausedUntil or 0) > call.now and state.pausedUntil or cjson.null,
      })
    end
  end
  return results
end

return call.runIdempotent(readResources)
