#!lua flags=allow-oom
-- Writes a switch from outside the transaction, and wakes the transaction if it sleeps on that switch. It reports an
-- unread provider event that the write replaces, and a provider event for a finished transaction.
--
-- Item     txId, owner, operator, name, value, digest, version; for a provider event its envelope (see
--          includes/unread-events) and whether it has been acknowledged already; whether it has been validated; a list
--          of event ids
-- Result   'ok', changed, woke
--          'unvalidated', transactionType, JSON Schema
--          'missing' | 'notFound' | 'forbidden' | 'tooManySwitches' | 'tooMuchState' | 'tooManyBytes' | 'bufferFull'
--          | 'unverified'
local call = require('includes/call')
local lifecycle = require('includes/lifecycle')
local outsideWrites = require('includes/outside-writes')
local switches = require('includes/switches')
local transaction = require('includes/transaction')

local function buildResult(hasChanged, hasWoken)
  return call.join('ok', hasChanged and '1' or '', hasWoken and '1' or '')
end

local function isRepeatOrOutdated(tx, write, state)
  return outsideWrites.isRepeat(tx, write.name, write.eventIds)
    or write.version ~= '' and state.version ~= '' and tonumber(write.version) < tonumber(state.version)
end

local function checkOwnerLimit(tx, write, state)
  return outsideWrites.isOverByteLimit(tx, write)
    and (#write.eventIds > 0 or switches.measureGrowth(tx, write.name, state, write.value) > 0)
    and 'tooManyBytes'
end

local function checkEventLimits(tx, write)
  local unreadEvents = require('includes/unread-events')
  if write.isUnread then
    return not unreadEvents.canList(tx, write.name) and 'tooManySwitches'
  end
  return write.isLate
    and not write.isAcknowledged
    and not unreadEvents.hasCapacity(write.envelope, write.value)
    and 'bufferFull'
end

-- Call it before the value and `state.version` change.
local function updateUnreadEvents(tx, write, state)
  local unreadEvents = require('includes/unread-events')
  local replaced = unreadEvents.getEnvelope(tx, write.name)
  if transaction.isFinal(tx) then
    unreadEvents.report(tx, write.name, 'unread')
  elseif replaced and write.hasChanged then
    local isSuperseded = write.version ~= ''
      and unreadEvents.hasVersion(replaced)
      and tonumber(write.version) > tonumber(state.version)
    local release = isSuperseded and unreadEvents.untrack or unreadEvents.report
    release(tx, write.name, 'overwritten')
  end
  if write.isLate then
    unreadEvents.storeUnhandled(write.envelope, write.value, 'finished')
  elseif write.isUnread then
    unreadEvents.track(tx, write.name, write.envelope)
  end
end

local function applyWrite(tx, write, state)
  if write.envelope ~= '' or tx.switchesUnread then
    updateUnreadEvents(tx, write, state)
  end
  for _, eventId in ipairs(write.eventIds) do
    switches.addEventId(tx, write.name, eventId)
  end
  state.version = write.version ~= '' and write.version or state.version
  if write.hasChanged then
    switches.changeValue(tx, write.name, state, write.value, write.digest)
    state.acknowledgement = 'new'
    if write.operator ~= '' then
      require('includes/history').add(tx, write.operator, 'setSwitch', write.name)
    end
  end
  switches.writeState(tx, write.name, state)
  if write.wakes then
    lifecycle.wake(tx, 'switch')
  end
  transaction.save(tx)
end

local function setSwitch()
  local txId, owner, operator, name, value, digest, version, envelope, isAcknowledged, isValidated =
    call.readArguments(10)
  -- stylua: ignore
  local write = {
    operator = operator, name = name, value = value, digest = digest, version = version, envelope = envelope,
    isAcknowledged = isAcknowledged ~= '', eventIds = call.readList(),
  }
  local fields = lifecycle.listWakeFields('transactionType', 'switchCount', 'switchesUnread', 'switchState:' .. name)
  local tx = transaction.load(txId, fields)
  local isFinal = transaction.isFinal(tx)
  local rejection = outsideWrites.checkAccess(tx, owner, 'switch:' .. name)
    or value ~= '' and outsideWrites.checkValidated(tx, 'switch:' .. name, isValidated)
  if rejection then
    return rejection
  end
  local state = switches.readState(tx, name)
  if isRepeatOrOutdated(tx, write, state) then
    return buildResult(false, false)
  end

  write.hasChanged = digest ~= state.digest
  write.wakes = write.hasChanged and switches.isWakeSwitch(tx, name)
  write.isLate = envelope ~= '' and isFinal
  write.isUnread = envelope ~= '' and not isFinal and (write.hasChanged or state.acknowledgement ~= 'read')
  local isNoOp = not write.hasChanged and #write.eventIds == 0 and (version == '' or version == state.version)
  if isNoOp and not write.isLate and (not write.isUnread or tx['switchUnread:' .. name]) then
    return buildResult(false, false)
  end
  rejection = switches.checkLimits(tx, state, value)
    or checkOwnerLimit(tx, write, state)
    or envelope ~= '' and checkEventLimits(tx, write)
  if rejection then
    return rejection
  end
  applyWrite(tx, write, state)
  return buildResult(write.hasChanged, write.wakes)
end

return call.runOnce(call.forEachItem(setSwitch))
