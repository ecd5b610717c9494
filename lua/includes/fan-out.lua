-- A parent's record of the children of its util/parallel or util/branches step.
--   fanOut                   field, JSON: the step's flow entry; how many children have started, failed, passed an
--                            irreversible step and been undone; and the bytes of their outputs, if those are collected
--   childrenWakeAt           field: the parent wakes when all children have 'finished', when one has 'failed',
--                            or when no more than this many are active
--   child:<entry>:<index>    field: '<txId>', and then '<txId> <status>'
--   children:<txId>          set: its unfinished children
--   stuckChildren:<txId>     set: those that are stuck. The others are active.
local call = require('includes/call')
local deadlines = require('includes/deadlines')
local keys = require('includes/keys')
local lifecycle = require('includes/lifecycle')
local record = require('includes/record')
local scheduler = require('includes/scheduler')
local transaction = require('includes/transaction')

local fanOut = {}

function fanOut.getChildrenKey(parentId)
  return keys.children .. ':' .. parentId
end

function fanOut.getStuckKey(parentId)
  return keys.stuckChildren .. ':' .. parentId
end

function fanOut.readCounts(parent, entry)
  local counts = parent.fanOut and cjson.decode(parent.fanOut)
  if counts and (not entry or counts.entry == entry) then
    return counts
  end
  return { entry = entry, started = 0, failed = 0, irreversible = 0, undone = 0, bytes = 0 }
end

function fanOut.writeCounts(parent, counts)
  record.set(parent, 'fanOut', cjson.encode(counts))
end

-- Returns how many children are unfinished, and how many of those are active.
function fanOut.countChildren(parentId)
  local unfinishedCount = redis.call('SCARD', fanOut.getChildrenKey(parentId))
  return unfinishedCount, unfinishedCount - redis.call('SCARD', fanOut.getStuckKey(parentId))
end

function fanOut.isWaitOver(parent)
  local unfinishedCount, activeCount = fanOut.countChildren(parent.id)
  return unfinishedCount == 0
    or activeCount <= (tonumber(parent.childrenWakeAt) or -1)
    or parent.childrenWakeAt == 'failed' and fanOut.readCounts(parent).failed > 0
end

-- Returns whether it woke the parent.
function fanOut.wakeIfWaitIsOver(parent)
  local isOver = parent.status == 'sleeping' and parent.childrenWakeAt and fanOut.isWaitOver(parent)
  if isOver then
    lifecycle.wake(parent, 'switch')
  end
  return isOver
end

function fanOut.reportStuck(child)
  if redis.call('SISMEMBER', fanOut.getChildrenKey(child.parent), child.id) == 1 then
    redis.call('SADD', fanOut.getStuckKey(child.parent), child.id)
    local parent = transaction.load(child.parent)
    if fanOut.wakeIfWaitIsOver(parent) then
      transaction.save(parent)
    end
  end
end

local function recordResult(parent, child)
  local counts = fanOut.readCounts(parent)
  if child.status ~= 'success' then
    counts.failed = counts.failed + 1
  end
  -- A child whose irreversible step failed has been rolled back, and is 'failing'. One that was aborted has not.
  if child.noCancel == 'irreversible' then
    counts.irreversible = counts.irreversible + 1
  end
  if child.collect and not child.cancelRequested then
    counts.bytes = counts.bytes + #(child.txOutput or '')
  end
  record.set(parent, child.parentSlot, child.id .. ' ' .. child.status)
  transaction.addBytes(parent, #child.status + 1)
  fanOut.writeCounts(parent, counts)
end

function fanOut.reportFinished(child)
  redis.call('SREM', fanOut.getChildrenKey(child.parent), child.id)
  local parent = transaction.load(child.parent)
  -- A parent that was rebuilt from the archive may not know this child.
  local isKnown = string.match(parent[child.parentSlot] or '', '^%S+') == child.id and not transaction.isFinal(parent)
  if isKnown then
    recordResult(parent, child)
  else
    -- Retention may have deleted the parent, and would then never reach this child.
    record.put(child, 'orphan', '1')
  end
  if fanOut.wakeIfWaitIsOver(parent) or isKnown then
    transaction.save(parent)
  end
end

function fanOut.scheduleChildAborts(parentId)
  if redis.call('EXISTS', fanOut.getChildrenKey(parentId)) == 1 then
    deadlines.add(keys.childAborts, parentId, call.now)
    scheduler.scheduleWork('sweeper', call.now)
  end
end

return fanOut
