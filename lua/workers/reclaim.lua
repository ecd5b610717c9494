#!lua flags=allow-oom
-- Requeues the transactions of a runner whose lease has expired. A first crash uses an attempt. A later one in a row
-- quarantines the transaction, and uses an attempt only if its runner had no other.
local call = require('includes/call')
local deadlines = require('includes/deadlines')
local ending = require('includes/ending')
local keys = require('includes/keys')
local lease = require('includes/lease')
local lifecycle = require('includes/lifecycle')
local record = require('includes/record')
local transaction = require('includes/transaction')

local BATCH_SIZE = 200

local function requeue(txId, runner, wasAlone, cause)
  local tx = transaction.load(txId, lifecycle.listWakeFields('attempts', 'crashCause', 'abortRequested'))
  if not transaction.isLeasedBy(tx, runner) then
    return
  elseif tx.abortRequested then
    ending.finishRequestedAbort(tx)
  else
    record.set(tx, 'crashes', (tonumber(tx.crashes) or 0) + 1)
    record.set(tx, 'crashCause', cause)
    record.set(tx, 'wokeBy', 'crash')
    if tx.crashes == 1 or wasAlone then
      record.set(tx, 'attempts', (tonumber(tx.attempts) or 0) + 1)
    end
    if tx.resource then
      require('includes/permits').release(tx, 'resource')
    end
    lifecycle.enqueue(tx)
  end
  transaction.save(tx)
end

local function reclaim()
  local expiresAt, runner = deadlines.getEarliest(keys.leases)
  if expiresAt > call.realTime then
    return {}
  end
  -- Deleting the count fences the runner before any of its transactions moves.
  local isFirstBatch = redis.call('HDEL', keys.leaseWrites, runner) == 1
  local txIds = redis.call('SPOP', lease.getLeasedKey(runner), BATCH_SIZE)
  local blockedUntil, cause = string.match(redis.call('HGET', keys.leaseBlockers, runner) or '', '^(%d+) (.*)')
  for _, txId in ipairs(txIds) do
    call.isolate(requeue, txId, runner, isFirstBatch and #txIds == 1, tonumber(blockedUntil) == expiresAt and cause)
  end
  if #txIds < BATCH_SIZE then
    lease.delete(runner)
  end
  return {}
end

return call.runOnce(reclaim)
