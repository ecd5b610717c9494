#!lua flags=allow-oom
-- The second half of comparing the stores. Redis numbers each save that it issues, and Postgres counts each that it
-- commits. Postgres is older if it has committed fewer than it had confirmed; Redis is older if Postgres has a number
-- that Redis has not issued. Either sets `storeFault`, with which the shard refuses calls until `txyard restore`.
--
-- Args     the results of admin/read-saves; then from Postgres: how many saves it has committed, their highest number
-- Results  the fault, or ''
local call = require('includes/call')

local function verifyStores()
  local confirmedCount, replicationId, committedCount, highestNumber = call.readArguments(4)
  local fault = tonumber(highestNumber) > (tonumber(call.getSetting('issuedSaves')) or 0) and 'redisOlder'
    or tonumber(committedCount) < tonumber(confirmedCount) and 'postgresOlder'
  if fault then
    redis.call('HSET', call.meta, 'storeFault', fault)
  else
    redis.call('HSET', call.meta, 'verifiedReplicationId', replicationId)
  end
  return { fault or '' }
end

return call.runOnce(verifyStores)
