#!lua flags=allow-oom
-- Appends an event to a queue of a transaction, and wakes the transaction if it sleeps on that queue. A provider's
-- event for a finished transaction is reported as unhandled.
--
-- Item     txId, owner, operator, name, value, envelope (see includes/unread-events), whether it is from a provider,
--          has been acknowledged already, and has been validated; a list of event ids
-- Result   'ok', queued, woke
--          'unvalidated', transactionType, JSON Schema
--          'missing' | 'notFound' | 'forbidden' | 'finished' | 'tooManyEvents' | 'tooMuchState' | 'tooManyBytes'
--          | 'bufferFull' | 'unverified'
local call = require('includes/call')
local eventQueues = require('includes/event-queues')
local lifecycle = require('includes/lifecycle')
local outsideWrites = require('includes/outside-writes')
local switches = require('includes/switches')
local transaction = require('includes/transaction')
local unreadEvents = require('includes/unread-events')

local FIELDS = lifecycle.listWakeFields('transactionType', 'eventCount', 'switchesUnread')

local function checkLimits(tx, write)
  if transaction.isFinal(tx) then
    return not write.isFromProvider and 'finished'
      or not write.isAcknowledged and not unreadEvents.hasCapacity(write.envelope, write.value) and 'bufferFull'
  elseif (tonumber(tx.eventCount) or 0) >= CONSTANTS.maxEvents or not unreadEvents.canList(tx, write.listedName) then
    return 'tooManyEvents'
  elseif tx.size + #write.envelope + #write.value > CONSTANTS.maxStateBytes then
    return 'tooMuchState'
  end
  return outsideWrites.isOverByteLimit(tx, write) and 'tooManyBytes'
end

local function sendEvent()
  local txId, owner, operator, name, value, envelope, isFromProvider, isAcknowledged, isValidated =
    call.readArguments(9)
  local eventIds, tx, listedName = call.readList(), transaction.load(txId, FIELDS), CONSTANTS.eventPrefix .. name
  local rejection = outsideWrites.checkAccess(tx, owner, 'event:' .. name)
  if not rejection and outsideWrites.isRepeat(tx, listedName, eventIds) then
    return call.join('ok', '', '')
  end
  -- stylua: ignore
  local write = {
    listedName = listedName, value = value, envelope = envelope, wakes = switches.isWakeSwitch(tx, listedName),
    isFromProvider = isFromProvider ~= '', isAcknowledged = isAcknowledged ~= '',
  }
  rejection = rejection or outsideWrites.checkValidated(tx, 'event:' .. name, isValidated) or checkLimits(tx, write)
  if rejection then
    return rejection
  end

  for _, eventId in ipairs(eventIds) do
    switches.addEventId(tx, listedName, eventId)
  end
  local isFinal = transaction.isFinal(tx)
  if isFinal then
    unreadEvents.storeUnhandled(envelope, value, 'finished')
  else
    eventQueues.push(tx, name, envelope .. '\n' .. value, write.wakes)
  end
  if operator ~= '' then
    require('includes/history').add(tx, operator, 'sendEvent', name)
  end
  if write.wakes then
    lifecycle.wake(tx, 'event')
  end
  transaction.save(tx)
  return call.join('ok', isFinal and '' or '1', write.wakes and '1' or '')
end

return call.runOnce(call.forEachItem(sendEvent))
