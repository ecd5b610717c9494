-- Counters, written once per script however many items change them.
local call = require('includes/call')
local keys = require('includes/keys')

local MINUTE_TTL_MS = 2 * 3600000

local counters = {}
local totals, owners, minute = {}, {}, {}

function counters.add(name, amount)
  totals[name] = (totals[name] or 0) + amount
end

-- The value, with this script's changes so far.
function counters.read(name)
  return (tonumber(redis.call('HGET', keys.counts, name)) or 0) + (totals[name] or 0)
end

local function getOwner(owner)
  local usage = owners[owner]
  if not usage then
    usage = { unfinished = 0, bytes = 0 }
    owners[owner] = usage
  end
  return usage
end

-- An owner's usage is its count of unfinished transactions and its bytes in Redis.
function counters.addUsage(owner, unfinished, bytes)
  local usage = getOwner(owner)
  usage.unfinished, usage.bytes = usage.unfinished + unfinished, usage.bytes + bytes
end

function counters.readUsage(owner)
  local usage = getOwner(owner)
  usage.stored = usage.stored or redis.call('HMGET', keys.usage, 'unfinished ' .. owner, 'bytes ' .. owner)
  return (usage.stored[1] or 0) + usage.unfinished, (usage.stored[2] or 0) + usage.bytes
end

function counters.hasReachedByteLimit(owner)
  local _, bytes = counters.readUsage(owner)
  return bytes >= tonumber(call.getSetting('maxBytesPerOwner'))
end

-- `name` is '<pipeline> <statistic>'.
function counters.addToMinute(name, amount)
  minute[name] = (minute[name] or 0) + amount
end

local function incrementUsage(field, amount)
  if amount ~= 0 and redis.call('HINCRBY', keys.usage, field, amount) <= 0 then
    redis.call('HDEL', keys.usage, field)
  end
end

call.addFinalizer('counters', function()
  for name, amount in pairs(totals) do
    if amount ~= 0 then
      redis.call('HINCRBY', keys.counts, name, amount)
    end
  end
  for owner, usage in pairs(owners) do
    incrementUsage('unfinished ' .. owner, usage.unfinished)
    incrementUsage('bytes ' .. owner, usage.bytes)
  end
  local key = next(minute) and string.format('%s:%d', keys.minute, call.now / 60000)
  for name, amount in pairs(minute) do
    if redis.call('HINCRBY', key, name, amount) == amount then
      redis.call('PEXPIRE', key, MINUTE_TTL_MS, 'NX')
    end
  end
end)

return counters
