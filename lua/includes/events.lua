-- A provider event outside a transaction, as the record 'ev-<id>'. It is either buffered until its reference is added
-- (it has `referenceDigest` and is listed in 'events:<digest>') or unhandled (it has `unhandledTime`). Its notification
-- runs shared/workers/event-hook.ts.
local call = require('includes/call')
local counters = require('includes/counters')
local deadlines = require('includes/deadlines')
local keys = require('includes/keys')
local notifications = require('includes/notifications')
local record = require('includes/record')

local POOL = 'hooks:master'

local events = {}

function events.isEvent(id)
  return string.sub(id, 1, 3) == 'ev-'
end

function events.getBufferKey(digest)
  return keys.events .. ':' .. digest
end

-- Each webhook has a buffer of its own on each shard.
function events.hasCapacity(webhook, byteCount)
  return counters.read('buffer events ' .. webhook) < CONSTANTS.maxBufferedEvents
    and counters.read('buffer bytes ' .. webhook) + byteCount <= CONSTANTS.maxBufferedBytes
end

local function addUsage(webhook, eventCount, byteCount)
  counters.add('events', eventCount)
  counters.add('buffer events ' .. webhook, eventCount)
  counters.add('buffer bytes ' .. webhook, byteCount)
end

local function createRecord(id, webhook, text)
  local event = record.create(id)
  record.set(event, 'event', text)
  record.set(event, 'webhookName', webhook)
  addUsage(webhook, 1, #text)
  return event
end

local function removeFromBuffer(event)
  if event.referenceDigest then
    redis.call('LREM', events.getBufferKey(event.referenceDigest), 1, event.id)
  end
end

local function enqueueUnhandled(event, reason)
  counters.add('events unhandled', 1)
  record.set(event, 'reason', reason)
  record.set(event, 'unhandledTime', call.nowText)
  notifications.enqueue(event, POOL)
  record.write(event)
end

function events.buffer(id, webhook, text, digest, expiresAt)
  local event = createRecord(id, webhook, text)
  record.set(event, 'hook_event', 1)
  record.set(event, 'referenceDigest', digest)
  notifications.delay(event, POOL, expiresAt)
  record.write(event)
  redis.call('RPUSH', events.getBufferKey(digest), id)
end

-- It does not check capacity: an acknowledged event is stored even if the buffer of `webhook` is full.
function events.storeUnhandled(id, webhook, text, reason)
  enqueueUnhandled(createRecord(id, webhook, text), reason)
end

-- Changes a buffered event to an unhandled one, in place. `txId` is empty if its transaction is unknown.
function events.markUnhandled(event, reason, txId)
  removeFromBuffer(event)
  record.clear(event, 'referenceDigest')
  record.set(event, 'eventTxId', txId ~= '' and txId)
  enqueueUnhandled(event, reason)
end

-- An id that is still in the pool's queue is skipped when it is taken.
function events.delete(event)
  removeFromBuffer(event)
  addUsage(event.webhookName, -1, -redis.call('HSTRLEN', event.key, 'event'))
  deadlines.remove(notifications.getAttemptsKey(POOL), event.id)
  redis.call('DEL', event.key)
end

return events
