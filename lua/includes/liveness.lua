-- Which workers are alive. A pool serves one kind of work: 'steps:<group>', 'quarantine:<group>', 'hooks:<group>',
-- 'webhooks' or 'archiver'. Its hash maps each worker to the real time at which it expires, negated while the worker
-- has no capacity. A shard has one sweeper, which the meta hash records.
local call = require('includes/call')
local keys = require('includes/keys')

-- A worker that is silent this long, or an invocation that has not started after this long, no longer counts.
local liveness = { TTL_MS = 3000, INVOCATION = 'invocation' }

function liveness.getNodeGroup(pool)
  return string.match(pool, ':(.+)')
end

function liveness.isDeployed(nodeGroup)
  return string.find(call.getSetting('nodeGroups'), ' ' .. nodeGroup .. ' ', 1, true) ~= nil
end

function liveness.getMaxWorkers(pool)
  return pool == 'archiver' and 1 or tonumber(call.getSetting('maxRunners'))
end

-- Returns how many workers are alive, the oldest that has capacity, and whether an invocation is pending. Always
-- choosing the oldest lets the others become idle and exit.
function liveness.listWorkers(pool)
  local key = keys.pool .. ':' .. pool
  local members = redis.call('HGETALL', key)
  local count, oldest, isInvoking = 0, nil, false
  for index = 1, #members, 2 do
    local worker, expiresAt = members[index], tonumber(members[index + 1])
    if math.abs(expiresAt) <= call.realTime then
      redis.call('HDEL', key, worker)
    elseif worker == liveness.INVOCATION then
      isInvoking = true
    else
      count = count + 1
      if expiresAt > 0 and (not oldest or worker < oldest) then
        oldest = worker
      end
    end
  end
  return count, oldest, isInvoking
end

function liveness.setWorker(pool, worker, hasCapacity)
  local expiresAt = call.realTime + liveness.TTL_MS
  redis.call('HSET', keys.pool .. ':' .. pool, worker, hasCapacity and expiresAt or -expiresAt)
end

-- Returns whether it was there.
function liveness.removeWorker(pool, worker)
  return redis.call('HDEL', keys.pool .. ':' .. pool, worker) == 1
end

-- Returns the sweeper, or INVOCATION, and the time of its next sweep; or nothing.
function liveness.getSweeper()
  local worker, expiresAt, nextSweepAt =
    unpack(redis.call('HMGET', call.meta, 'sweeper', 'sweeperExpiresAt', 'nextSweepAt'))
  if (tonumber(expiresAt) or 0) > call.realTime then
    return worker, tonumber(nextSweepAt)
  end
end

-- Without a worker, it records that there is no sweeper.
function liveness.setSweeper(worker, nextSweepAt)
  local expiresAt = worker and call.realTime + liveness.TTL_MS or 0
  redis.call('HSET', call.meta, 'sweeper', worker or '', 'sweeperExpiresAt', expiresAt, 'nextSweepAt', nextSweepAt or 0)
end

-- Ends the wait of a worker that is blocked on its signal, or its next wait.
function liveness.signal(worker)
  local key = keys.signal .. ':' .. worker
  if redis.call('EXISTS', key) == 0 then
    redis.call('RPUSH', key, '1')
    redis.call('PEXPIRE', key, liveness.TTL_MS)
  end
end

function liveness.signalSweeper()
  local worker = liveness.getSweeper()
  if worker and worker ~= liveness.INVOCATION then
    liveness.signal(worker)
  end
end

return liveness
