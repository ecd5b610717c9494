-- The events that have been sent to a transaction and not consumed, in these fields:
--   event:<name>:<index>     its envelope (see includes/unread-events), a line break and its JSON value
--   eventQueue:<name>        '<index of the oldest> <index of the next> <rerun mark>'
--   eventCount               how many there are in all queues
--   eventWaitEntry           the flow entry of the step that last slept on a queue
-- The rerun mark is the step's flow entry and the next index when that step was last rerun for this queue.
-- In `retry_wakeSwitch` and `switchesUnread`, a queue is listed as 'event/<name>', which is no switch's name.
local record = require('includes/record')
local transaction = require('includes/transaction')
local unreadEvents = require('includes/unread-events')

local PREFIX = CONSTANTS.eventPrefix

local eventQueues = {}

local function readQueue(tx, name)
  local head, tail, mark = string.match(tx['eventQueue:' .. name] or '0 0 ', '(%d+) (%d+) (.*)')
  return { name = name, head = tonumber(head), tail = tonumber(tail), mark = mark }
end

local function writeQueue(tx, queue)
  local field = 'eventQueue:' .. queue.name
  if not tx[field] then
    transaction.addBytes(tx, #field)
  end
  record.set(tx, field, string.format('%d %d %s', queue.head, queue.tail, queue.mark))
  unreadEvents.setListed(tx, PREFIX .. queue.name, queue.head < queue.tail)
end

local function getField(queue, index)
  return string.format('event:%s:%d', queue.name, index)
end

local function getRerunMark(tx, queue)
  return tx.eventWaitEntry .. ':' .. queue.tail
end

local function addToCount(tx, count)
  local total = (tx.eventCount or 0) + count
  record.set(tx, 'eventCount', total > 0 and total)
end

-- With `wakes`, the sleeping step is about to be rerun for this event.
function eventQueues.push(tx, name, text, wakes)
  local queue = readQueue(tx, name)
  record.put(tx, getField(queue, queue.tail), text)
  transaction.addBytes(tx, #text)
  addToCount(tx, 1)
  queue.tail = queue.tail + 1
  queue.mark = wakes and getRerunMark(tx, queue) or queue.mark
  writeQueue(tx, queue)
end

-- Deletes the events before `index`, whose fields have `byteCount` bytes.
function eventQueues.consume(tx, name, index, byteCount)
  local queue = readQueue(tx, name)
  for each = queue.head, index - 1 do
    record.deleteStored(tx, getField(queue, each))
  end
  transaction.addBytes(tx, -byteCount)
  addToCount(tx, queue.head - index)
  queue.head = tonumber(index)
  writeQueue(tx, queue)
end

-- Whether a step that would sleep on `wakeNames` must be rerun instead. It must if one of those queues has an event,
-- unless the step has been rerun for that event and consumed nothing.
function eventQueues.markRerun(tx, wakeNames, hasConsumed)
  local mustRerun = false
  record.set(tx, 'eventWaitEntry', tx.retry_wakeF2i)
  for name in string.gmatch(wakeNames, PREFIX .. '(%S+)') do
    local queue = readQueue(tx, name)
    if queue.head < queue.tail and (hasConsumed or queue.mark ~= getRerunMark(tx, queue)) then
      mustRerun, queue.mark = true, getRerunMark(tx, queue)
      writeQueue(tx, queue)
    end
  end
  return mustRerun
end

-- Reports the oldest event of a finished transaction's queue as 'unread'.
function eventQueues.reportOldest(tx, name)
  local queue = readQueue(tx, name)
  local text = redis.call('HGET', tx.key, getField(queue, queue.head))
  local lineEnd = string.find(text, '\n', 1, true)
  unreadEvents.storeUnhandled(string.sub(text, 1, lineEnd - 1), string.sub(text, lineEnd + 1), 'unread')
  eventQueues.consume(tx, name, queue.head + 1, #text)
end

return eventQueues
