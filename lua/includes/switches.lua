-- A switch is these fields of its transaction:
--   switch:<name>            its JSON value; absent when unset
--   switchState:<name>       '<acknowledgement> <sequence of the last change> <highest version> <digest of the value>'
--   switchEvents:<bucket>    the digests of the event ids that the transaction's switches have seen, in 256 buckets
-- The acknowledgement is 'new', 'rerun' once a step has been rerun for the change, and 'read' once a step has read it.
-- A change is unacknowledged while it is not read and is later than `switchesClearedAt`, so one write clears every
-- flag.
local record = require('includes/record')
local transaction = require('includes/transaction')

local switches = {}

function switches.readState(tx, name)
  local acknowledgement, changedAt, version, digest =
    string.match(tx['switchState:' .. name] or 'read 0  ', '(%a+) (%d+) (%S*) (.*)')
  return { acknowledgement = acknowledgement, changedAt = changedAt, version = version, digest = digest }
end

function switches.writeState(tx, name, state)
  local field = 'switchState:' .. name
  local text = table.concat({ state.acknowledgement, state.changedAt, state.version, state.digest }, ' ')
  if not tx[field] then
    transaction.addBytes(tx, #field + #text)
  end
  record.set(tx, field, text)
end

-- Returns the field of an event id's bucket, and its entry there: 72 bits of digest and a comma.
local function locateEventId(name, eventId)
  local digest = redis.sha1hex(name .. ' ' .. eventId)
  return 'switchEvents:' .. string.sub(digest, 1, 2), string.sub(digest, 3, 20) .. ','
end

function switches.hasSeenEvent(tx, name, eventId)
  local field, entry = locateEventId(name, eventId)
  return tx[field] and string.find(tx[field], entry, 1, true)
end

function switches.addEventId(tx, name, eventId)
  local field, entry = locateEventId(name, eventId)
  record.set(tx, field, (tx[field] or '') .. entry)
  transaction.addBytes(tx, #entry)
end

-- A step has read the change made at the sequence `changedAt` or, if that is empty, the latest. A later one stays
-- unread.
function switches.markRead(tx, name, changedAt)
  local state = switches.readState(tx, name)
  if state.acknowledgement ~= 'read' and (changedAt == '' or changedAt == state.changedAt) then
    state.acknowledgement = 'read'
    switches.writeState(tx, name, state)
    if tx.switchesUnread then
      require('includes/unread-events').untrack(tx, name)
    end
  end
end

-- How many bytes `value` adds. An empty value deletes the switch.
function switches.measureGrowth(tx, name, state, value)
  return #value - (state.digest ~= '' and redis.call('HSTRLEN', tx.key, 'switch:' .. name) or 0)
end

-- The limit of the transaction that this value would pass, if any.
function switches.checkLimits(tx, state, value)
  if value ~= '' and state.digest == '' and (tonumber(tx.switchCount) or 0) >= CONSTANTS.maxSwitches then
    return 'tooManySwitches'
  elseif tx.size + #value > CONSTANTS.maxStateBytes then
    return 'tooMuchState'
  end
end

-- Changes the value and `state`. The caller writes the state.
function switches.changeValue(tx, name, state, value, digest)
  local addedCount = (value ~= '' and 1 or 0) - (state.digest ~= '' and 1 or 0)
  transaction.addBytes(tx, switches.measureGrowth(tx, name, state, value))
  if value == '' then
    record.delete(tx, 'switch:' .. name)
  else
    record.set(tx, 'switch:' .. name, value)
  end
  record.set(tx, 'switchCount', (tonumber(tx.switchCount) or 0) + addedCount)
  state.digest, state.changedAt = digest, tx.sequenceOfUpdate + 1
end

function switches.isWakeSwitch(tx, name)
  return tx.retry_wakeSwitch and string.find(' ' .. tx.retry_wakeSwitch .. ' ', ' ' .. name .. ' ', 1, true)
end

-- What `retry` does: clears every flag, and returns whether a wake switch has a change that no step has read or been
-- rerun for.
function switches.clearFlags(tx, wakeSwitch)
  local hasChange = false
  for name in string.gmatch(wakeSwitch or '', '%S+') do
    local state = switches.readState(tx, name)
    if state.acknowledgement == 'new' then
      hasChange, state.acknowledgement = true, 'rerun'
      switches.writeState(tx, name, state)
    end
  end
  record.set(tx, 'switchesClearedAt', tx.sequenceOfUpdate)
  return hasChange
end

return switches
