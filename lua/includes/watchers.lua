-- Long polls. A transaction's `watchers` field lists '<reply queue>,<mode>,<real time it expires>'. The mode is 'end'
-- (final or stuck), 'change', or 'observe': a change, for an operator, to whom a result is not delivered. A reply goes
-- to a list and not to a channel, so that it is as durable as the write that it reports.
local call = require('includes/call')
local keys = require('includes/keys')
local record = require('includes/record')
local writes = require('includes/writes')

local REPLY_QUEUE_TTL_MS = 30000

local watchers = {}
local replyKeys, parsedByText = {}, {}

-- The watchers that have not expired. The transactions of a batch mostly have the same ones.
local function parse(text)
  local parsed = parsedByText[text]
  if not parsed then
    parsed = {}
    for replyQueue, mode, expiresAt in string.gmatch(text, '([^ ,]+),(%a+),(%d+)') do
      if tonumber(expiresAt) > call.realTime then
        parsed[#parsed + 1] = { replyQueue = replyQueue, mode = mode, expiresAt = tonumber(expiresAt) }
        parsed.deliversResult = parsed.deliversResult or mode ~= 'observe'
        parsed.watchesChanges = parsed.watchesChanges or mode ~= 'end'
      end
    end
    parsedByText[text] = parsed
  end
  return parsed
end

local function format(replyQueue, mode, expiresAt)
  return string.format('%s,%s,%d', replyQueue, mode, expiresAt)
end

function watchers.add(tx, replyQueue, mode, waitMs)
  local expiresAt, others = call.realTime + waitMs, ''
  for _, other in ipairs(parse(tx.watchers or '')) do
    if other.replyQueue == replyQueue and other.mode == mode then
      expiresAt = math.max(expiresAt, other.expiresAt)
    else
      others = others .. format(other.replyQueue, other.mode, other.expiresAt) .. ' '
    end
  end
  record.set(tx, 'watchers', others .. format(replyQueue, mode, expiresAt))
end

function watchers.watchesChanges(text)
  return text and parse(text).watchesChanges
end

-- Removes and returns the watchers to which this change is the reply. Pass them to `notify` once it is written. If
-- `hasEnded`, their `deliversResult` says whether the result reaches a client.
function watchers.takeSatisfied(tx, hasEnded)
  local all = parse(tx.watchers)
  if hasEnded then
    record.delete(tx, 'watchers')
    return #all > 0 and all
  elseif all.watchesChanges then
    local satisfied, kept = {}, {}
    for _, watcher in ipairs(all) do
      if watcher.mode == 'end' then
        kept[#kept + 1] = format(watcher.replyQueue, watcher.mode, watcher.expiresAt)
      else
        satisfied[#satisfied + 1] = watcher
      end
    end
    record.set(tx, 'watchers', #kept > 0 and table.concat(kept, ' '))
    return satisfied
  end
end

function watchers.sendReply(replyQueue, message)
  local key = keys.replies .. ':' .. replyQueue
  replyKeys[key] = true
  writes.defer('RPUSH', key, message)
end

-- A large summary is not copied: the reply is the txId, and the long poll reads the summary itself.
function watchers.notify(tx, satisfied)
  local isSmall = tonumber(tx.size) < CONSTANTS.inlineReplyBytes
  local message = isSmall and require('includes/summary').pack(tx) or tx.id
  for _, watcher in ipairs(satisfied) do
    watchers.sendReply(watcher.replyQueue, message)
  end
end

call.addFinalizer('watchers', function()
  for key in pairs(replyKeys) do
    writes.flush(key)
    redis.call('PEXPIRE', key, REPLY_QUEUE_TTL_MS)
  end
end)

return watchers
