#!lua flags=allow-oom
-- Renews a lease that has not been reclaimed, without claiming. workers/lease-watchdog.ts sends it from another thread
-- while a runner's event loop is blocked.
--
-- Args     runner, leaseMs, and what blocks the event loop, or ''. If this renewal expires, that is the crash's cause.
-- Results  1 if the runner still has its lease, or else 0
local call = require('includes/call')
local keys = require('includes/keys')

local function renewLease()
  local runner, leaseMs, cause = call.readArguments(3)
  if redis.call('HEXISTS', keys.leaseWrites, runner) == 0 then
    return { 0 }
  end
  local expiresAt = call.realTime + leaseMs
  redis.call('ZADD', keys.leases, expiresAt, runner)
  if cause ~= '' then
    redis.call('HSET', keys.leaseBlockers, runner, string.format('%d %s', expiresAt, cause))
  end
  return { 1 }
end

return call.runIdempotent(renewLease)
