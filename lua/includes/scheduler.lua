-- Makes sure that a worker runs when work is due: it signals one that is alive, asks the script's caller to invoke
-- one, or leaves a later time to the sweeper.
local call = require('includes/call')
local keys = require('includes/keys')
local liveness = require('includes/liveness')

-- A later deadline is left to the schedule, which invokes the sweeper each minute.
local scheduler = { HORIZON_MS = 70000 }
local duePools = {}
local sweepAt

local function watchPool(pool, time)
  redis.call('SADD', keys.pools, pool)
  scheduler.scheduleWork('sweeper', time)
end

-- Records that `pool`, or the 'sweeper', has work at `time`.
function scheduler.scheduleWork(pool, time)
  if pool == 'sweeper' then
    sweepAt = time < call.now + scheduler.HORIZON_MS and math.min(sweepAt or time, time) or sweepAt
  elseif time <= call.now then
    duePools[pool] = true
  else
    watchPool(pool, time)
  end
end

-- Clears the pending invocation. Returns false if `pool` is at its worker limit.
function scheduler.joinPool(pool)
  liveness.removeWorker(pool, liveness.INVOCATION)
  return liveness.listWorkers(pool) < liveness.getMaxWorkers(pool)
end

-- Whether a worker may claim work: it is not draining, and its `release`, if it knows one, is still installed.
function scheduler.isWorking(mode, release)
  return (mode == 'work' or mode == 'exitIfIdle') and (release == '' or release == call.getSetting('release'))
end

function scheduler.recordHeartbeat(pool, worker, hasCapacity)
  liveness.setWorker(pool, worker, hasCapacity)
  watchPool(pool, call.now + liveness.TTL_MS)
end

-- The sweeper is signalled, since it may now be able to exit too.
function scheduler.leavePool(pool, worker)
  if liveness.removeWorker(pool, worker) then
    liveness.signalSweeper()
  end
end

local function requestWorker(pool)
  local count, oldest, isInvoking = liveness.listWorkers(pool)
  local nodeGroup = liveness.getNodeGroup(pool)
  if oldest then
    liveness.signal(oldest)
  elseif nodeGroup and not liveness.isDeployed(nodeGroup) then
    watchPool(pool, call.now)
  elseif not isInvoking and count < liveness.getMaxWorkers(pool) then
    call.invocations[#call.invocations + 1] = pool
    scheduler.recordHeartbeat(pool, liveness.INVOCATION, true)
  end
end

local function requestSweeper()
  local worker, nextSweepAt = liveness.getSweeper()
  if not worker then
    liveness.setSweeper(liveness.INVOCATION)
    call.invocations[#call.invocations + 1] = 'sweeper'
  elseif sweepAt < nextSweepAt then
    redis.call('HSET', call.meta, 'nextSweepAt', sweepAt)
    liveness.signal(worker)
  end
end

call.addFinalizer('scheduler', function()
  for pool in pairs(duePools) do
    call.isolate(requestWorker, pool)
  end
  if sweepAt then
    requestSweeper()
  end
end)

return scheduler
