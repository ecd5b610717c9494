-- Puts a transaction into every index that its hash calls for. It is idempotent, apart from duplicate queue entries,
-- which are skipped when they are taken. The caller saves the transaction.
local archiving = require('includes/archiving')
local call = require('includes/call')
local ending = require('includes/ending')
local fanOut = require('includes/fan-out')
local keys = require('includes/keys')
local lease = require('includes/lease')
local lifecycle = require('includes/lifecycle')
local notifications = require('includes/notifications')
local permits = require('includes/permits')
local transaction = require('includes/transaction')
local writes = require('includes/writes')

local byStatus = {}

function byStatus.queued(tx)
  lifecycle.enqueue(tx)
end

function byStatus.running(tx)
  redis.call('SADD', lease.getLeasedKey(tx.lease), tx.id)
  -- A lease that no longer exists is created as expired, so that the sweeper reclaims the transaction.
  redis.call('ZADD', keys.leases, 'NX', call.realTime, tx.lease)
end

function byStatus.sleeping(tx)
  lifecycle.sleep(tx, tonumber(tx.retry_wakeTime), tx.retry_wakeSwitch)
  fanOut.wakeIfWaitIsOver(tx)
end

function byStatus.stuck(tx)
  ending.markStuck(tx)
end

local function reindexNotification(tx, pool)
  local phase = tx[notifications.getKind(pool) .. '_phase']
  if phase == 'waiting' and redis.call('ZSCORE', notifications.getAttemptsKey(pool), tx.id) then
    return
  elseif phase then
    notifications.markReady(tx, pool)
  end
end

return function(tx)
  local isFinal = transaction.isFinal(tx)
  if tx.status ~= 'stuck' then
    writes.defer('ZREM', keys.stuck, tx.id)
  end
  if tx.parent then
    redis.call('SREM', fanOut.getStuckKey(tx.parent), tx.id)
    redis.call(isFinal and 'SREM' or 'SADD', fanOut.getChildrenKey(tx.parent), tx.id)
  end
  if tx.externalDigest then
    writes.defer('HSET', keys.externalIds, tx.externalDigest, tx.id)
  end
  permits.reconcile(tx)
  reindexNotification(tx, 'webhooks')
  if tx.hooks then
    reindexNotification(tx, 'hooks:' .. string.match(tx.hooks, ' (.+)'))
  end
  if isFinal and tx.switchesUnread then
    require('includes/unread-events').reportAll(tx)
  end
  if tx.status == 'aborted' then
    fanOut.scheduleChildAborts(tx.id)
  elseif not isFinal then
    archiving.markLive(tx.id)
    byStatus[tx.status](tx)
  end
end
