-- What must be delivered at least once, one attempt at a time: a result webhook (kind 'webhook'), or a call of the
-- app's onComplete, onChange or onUnhandled (kind 'hook'). A record has at most one notification of each kind, and a
-- newer event replaces an older one. `<kind>_phase` is 'ready' (in the pool's queue), 'waiting' (in its deadline set)
-- or the token of the attempt in flight (in its deadline set, at the time when the attempt's lease expires).
local call = require('includes/call')
local counters = require('includes/counters')
local deadlines = require('includes/deadlines')
local keys = require('includes/keys')
local record = require('includes/record')
local roundRobin = require('includes/round-robin')
local scheduler = require('includes/scheduler')

local notifications = {}

function notifications.getKind(pool)
  return pool == 'webhooks' and 'webhook' or 'hook'
end

function notifications.getAttemptsKey(pool)
  return keys.attempts .. ':' .. pool
end

-- Result webhooks are partitioned by host, hooks by owner, and provider events by webhook.
function notifications.getPartition(subject, kind)
  return kind == 'webhook' and subject.webhook_host or subject.owner or subject.webhookName
end

function notifications.markReady(subject, pool)
  local kind = notifications.getKind(pool)
  if subject[kind .. '_phase'] then
    deadlines.remove(notifications.getAttemptsKey(pool), subject.id)
  end
  record.set(subject, kind .. '_phase', 'ready')
  roundRobin.push(pool, notifications.getPartition(subject, kind), subject.id)
  scheduler.scheduleWork(pool, call.now)
end

function notifications.delay(subject, pool, time)
  record.set(subject, notifications.getKind(pool) .. '_phase', 'waiting')
  deadlines.add(notifications.getAttemptsKey(pool), subject.id, time)
  scheduler.scheduleWork(pool, time)
end

function notifications.enqueue(subject, pool)
  local kind = notifications.getKind(pool)
  local phase = subject[kind .. '_phase']
  record.set(subject, kind .. '_event', (tonumber(subject[kind .. '_event']) or 0) + 1)
  record.clear(subject, kind .. '_retryCount')
  if not phase or phase == 'waiting' then
    notifications.markReady(subject, pool)
  end
end

function notifications.enqueueWebhook(tx, eventType)
  if tx.webhook_status ~= 'pending' then
    counters.add('webhooks pending', 1)
  end
  record.set(tx, 'webhook_type', eventType)
  record.set(tx, 'webhook_status', 'pending')
  record.set(tx, 'webhook_eventTime', call.nowText)
  record.set(tx, 'webhook_next', call.nowText)
  record.clear(tx, 'webhook_initial')
  notifications.enqueue(tx, 'webhooks')
end

return notifications
