-- Tracks the provider events whose values no step has read, in these fields of their transaction:
--   switchUnread:<name>   the envelope: '<record id> <webhook> <version, or empty> <the event's JSON without value>'
--   switchesUnread        the names of those switches and of the event queues that are not empty, each between
--                         spaces; absent when there are none
-- The event's value is the switch's current value, so report an event before changing its switch.
local call = require('includes/call')
local record = require('includes/record')
local transaction = require('includes/transaction')

-- What one script call may report, over all of its items. The last event may exceed MAX_REPORTED_BYTES.
local MAX_REPORTED_EVENTS = 128
local MAX_REPORTED_BYTES = 1048576
-- Twice the names of 256 switches. Only unread deletions, which the switch limit does not count, can reach it.
local MAX_NAMES_BYTES = 66048

local unreadEvents = {}
local reportedCount, reportedBytes = 0, 0

local function parseEnvelope(envelope)
  return string.match(envelope, '^(%S+) (%S+) (%S*) (.*)')
end

local function setField(tx, field, value)
  local previous = tx[field]
  transaction.addBytes(tx, (value and #field + #value or 0) - (previous and #field + #previous or 0))
  record.set(tx, field, value)
end

function unreadEvents.getEnvelope(tx, name)
  return tx.switchesUnread and tx['switchUnread:' .. name]
end

function unreadEvents.hasVersion(envelope)
  return select(3, parseEnvelope(envelope)) ~= ''
end

local function findListed(tx, name)
  return string.find(tx.switchesUnread or '', ' ' .. name .. ' ', 1, true)
end

function unreadEvents.canList(tx, name)
  return #(tx.switchesUnread or '') + #name < MAX_NAMES_BYTES or findListed(tx, name)
end

function unreadEvents.setListed(tx, name, isListed)
  local names, first, last = tx.switchesUnread or ' ', findListed(tx, name)
  if isListed and not first then
    setField(tx, 'switchesUnread', names .. name .. ' ')
  elseif first and not isListed then
    names = string.sub(names, 1, first) .. string.sub(names, last + 1)
    setField(tx, 'switchesUnread', names ~= ' ' and names)
  end
end

-- Replaces any envelope that `name` already has.
function unreadEvents.track(tx, name, envelope)
  unreadEvents.setListed(tx, name, true)
  setField(tx, 'switchUnread:' .. name, envelope)
end

function unreadEvents.untrack(tx, name)
  if findListed(tx, name) then
    unreadEvents.setListed(tx, name, false)
    setField(tx, 'switchUnread:' .. name, false)
  end
end

-- Whether the buffer of the envelope's webhook has capacity for its event.
function unreadEvents.hasCapacity(envelope, value)
  local _, webhook, _, json = parseEnvelope(envelope)
  return require('includes/events').hasCapacity(webhook, #json + #value)
end

-- Stores the event of `envelope` as unhandled. An empty `value` is a deletion.
function unreadEvents.storeUnhandled(envelope, value, reason)
  local id, webhook, _, json = parseEnvelope(envelope)
  local text = string.sub(json, 1, -2) .. ',"value":' .. (value ~= '' and value or 'null') .. '}'
  reportedCount, reportedBytes = reportedCount + 1, reportedBytes + #text
  call.isBudgetExhausted = reportedCount >= MAX_REPORTED_EVENTS or reportedBytes >= MAX_REPORTED_BYTES
  require('includes/events').storeUnhandled(id, webhook, text, reason)
end

-- Reports the tracked event of `name`, if there is one.
function unreadEvents.report(tx, name, reason)
  local envelope = unreadEvents.getEnvelope(tx, name)
  if envelope then
    unreadEvents.storeUnhandled(envelope, tx['switch:' .. name] or '', reason)
    unreadEvents.untrack(tx, name)
  end
end

-- Reports the tracked and the queued events of a finished transaction as 'unread'. The sweeper reports
-- those that exceed the call's budget, and the transaction stays in Redis until then.
function unreadEvents.reportAll(tx)
  while tx.switchesUnread do
    if call.isBudgetExhausted then
      require('includes/deadlines').add(require('includes/keys').unreadReports, tx.id, call.now)
      return require('includes/scheduler').scheduleWork('sweeper', call.now)
    end
    local name = string.match(tx.switchesUnread, '%S+')
    local queueName = string.match(name, '^' .. CONSTANTS.eventPrefix .. '(.+)')
    if queueName then
      require('includes/event-queues').reportOldest(tx, queueName)
    else
      unreadEvents.report(tx, name, 'unread')
      unreadEvents.setListed(tx, name, false)
    end
  end
end

return unreadEvents
