#!lua flags=allow-oom
-- Ends the repair of a shard: it adopts Postgres's save counters, and accepts calls again.
--
-- Args     how many saves Postgres has committed, their highest number
-- Results  the txIds of the first losses, joined by spaces; then the names and values of `recovery`
local call = require('includes/call')
local keys = require('includes/keys')
local liveness = require('includes/liveness')
local recovery = require('includes/recovery')

return recovery.run(function()
  local committedCount, highestNumber = call.readArguments(2)
  local issuedCount = math.max(highestNumber, call.getSetting('issuedSaves') or 0)
  redis.call('HSET', call.meta, 'confirmedSaves', committedCount, 'issuedSaves', issuedCount)
  redis.call('HDEL', call.meta, 'storeFault')
  -- The recorded sweeper was refused and has ended. Its successor would exit if that still counted as alive.
  liveness.setSweeper()
  local lostIds = table.concat(redis.call('LRANGE', keys.recoveryLosses, 0, -1), ' ')
  local results = { lostIds, unpack(redis.call('HGETALL', keys.recovery)) }
  redis.call('UNLINK', keys.recovery, keys.recoveryLosses)
  return results
end)
