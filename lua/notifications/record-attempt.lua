#!lua flags=allow-oom
-- Stores how an attempt at a notification ended.
--
-- Item     pool, id, token, event number, outcome ('delivered', 'failed' or 'retry'), milliseconds until the retry,
--          comment (for a provider event, its progress), when the attempt started
-- Result   'ok' | 'stale'
local call = require('includes/call')
local counters = require('includes/counters')
local deadlines = require('includes/deadlines')
local events = require('includes/events')
local notifications = require('includes/notifications')
local record = require('includes/record')
local transaction = require('includes/transaction')

local function recordWebhook(tx, outcome, waitMs, comment, startedAt)
  record.set(tx, 'webhook_initial', tx.webhook_initial or startedAt)
  record.set(tx, 'webhook_latest', startedAt)
  record.set(tx, 'webhook_comment', comment)
  record.set(tx, 'webhook_next', outcome == 'retry' and call.now + waitMs)
  if outcome ~= 'retry' then
    record.set(tx, 'webhook_status', outcome)
    counters.add('webhooks pending', -1)
    counters.add('webhooks ' .. outcome, 1)
  end
  if outcome == 'delivered' and tx.webhook_type == 'complete' and not tx.notifiedTime then
    record.set(tx, 'notifiedTime', call.nowText)
  end
end

local function recordAttempt()
  local pool, id, token, eventNumber, outcome, waitMs, comment, startedAt = call.readArguments(8)
  local kind, subject = notifications.getKind(pool), transaction.load(id)
  if subject[kind .. '_phase'] ~= token then
    return 'stale'
  end
  record.clear(subject, kind .. '_expiryCount')
  if subject[kind .. '_event'] ~= eventNumber then
    notifications.markReady(subject, pool)
    transaction.write(subject)
    return 'ok'
  end

  if outcome == 'retry' then
    record.set(subject, kind .. '_retryCount', (tonumber(subject[kind .. '_retryCount']) or 0) + 1)
    notifications.delay(subject, pool, call.now + waitMs)
  elseif events.isEvent(id) then
    events.delete(subject)
    return 'ok'
  else
    deadlines.remove(notifications.getAttemptsKey(pool), id)
    record.clear(subject, kind .. '_phase')
  end
  if kind == 'webhook' then
    recordWebhook(subject, outcome, waitMs, comment, startedAt)
  end
  if events.isEvent(id) then
    record.set(subject, 'progress', comment ~= '' and comment or subject.progress)
    record.write(subject)
  else
    transaction.save(subject)
  end
  return 'ok'
end

return call.runOnce(call.forEachItem(recordAttempt))
