-- A runner's lease, which covers every transaction that the runner has claimed.
--   leases               deadline set: the real time at which each lease expires
--   leaseWrites          hash: how many fenced calls each runner has made. Reclaiming a lease deletes its count.
--   leaseBlockers        hash: see transactions/renew-lease
--   leased:<runner>      set: its transactions
--   modified:<runner>    set: those that changed in a way that the runner has not seen
local call = require('includes/call')
local keys = require('includes/keys')
local writes = require('includes/writes')

local lease = {}

-- Runs `body` once, if the runner still has its lease. The first two arguments are the runner and the highest count
-- that it has received. A count that is not higher means that the lease was reclaimed, or that Redis has lost writes
-- on which the runner's next ones build. The last two results are the shard's pauses and the count. Without the lease,
-- the only result is 0.
function lease.runFenced(body, options)
  return call.runOnce(function()
    local runner, acknowledgedCount = call.readArguments(2)
    local count = redis.call('HINCRBY', keys.leaseWrites, runner, 1)
    if count <= tonumber(acknowledgedCount) then
      redis.call('HDEL', keys.leaseWrites, runner)
      return { 0 }
    end
    lease.runner = runner
    local results = body()
    results[#results + 1] = call.pauses or ''
    results[#results + 1] = count
    return results
  end, options)
end

function lease.getLeasedKey(runner)
  return keys.leased .. ':' .. runner
end

function lease.getModifiedKey(runner)
  return keys.modified .. ':' .. runner
end

-- Returns a function that says whether a transaction of the fenced runner is in its `modified` set.
function lease.createModifiedTest()
  local key = lease.getModifiedKey(lease.runner)
  local hasAny = redis.call('EXISTS', key) == 1
  return function(txId)
    return hasAny and redis.call('SISMEMBER', key, txId) == 1
  end
end

function lease.release(tx)
  writes.defer('SREM', lease.getLeasedKey(tx.lease), tx.id)
  writes.defer('SREM', lease.getModifiedKey(tx.lease), tx.id)
end

function lease.delete(runner)
  redis.call('ZREM', keys.leases, runner)
  redis.call('HDEL', keys.leaseWrites, runner)
  redis.call('HDEL', keys.leaseBlockers, runner)
  redis.call('UNLINK', lease.getModifiedKey(runner))
end

return lease
