-- A deadline set: a sorted set of members by the time at which each is due. Timers, leases, permit timers, snapshots,
-- restores, evictions, notification attempts, child aborts and repairs each have one, identified by its key.
local call = require('includes/call')
local writes = require('includes/writes')

local deadlines = {}

function deadlines.add(key, member, time)
  writes.defer('ZADD', key, time == call.now and call.nowText or time, member)
end

function deadlines.remove(key, member)
  writes.defer('ZREM', key, member)
end

-- Returns the earliest time, or infinity, and its member.
function deadlines.getEarliest(key)
  writes.flush(key)
  local member, time = unpack(redis.call('ZRANGE', key, 0, 0, 'WITHSCORES'))
  return tonumber(time) or math.huge, member
end

function deadlines.listDue(key, count)
  writes.flush(key)
  return redis.call('ZRANGEBYSCORE', key, '-inf', call.nowText, 'LIMIT', 0, count)
end

function deadlines.takeDue(key, count)
  local members = deadlines.listDue(key, count)
  writes.runChunked('ZREM', key, members)
  return members
end

-- Uses the set as a leased task queue: a task that its worker does not remove is due again after `leaseMs`. With
-- `getBytes`, it stops after the task that passes `maxBytes`. Also returns whether more tasks may be due.
function deadlines.leaseDue(key, count, leaseMs, getBytes, maxBytes)
  local leased, byteCount = {}, 0
  for index, member in ipairs(deadlines.listDue(key, count)) do
    leased[index] = member
    deadlines.add(key, member, call.now + leaseMs)
    byteCount = byteCount + (getBytes and getBytes(member) or 0)
    if getBytes and byteCount > maxBytes then
      return leased, true
    end
  end
  return leased, count > 0 and #leased == count
end

return deadlines
