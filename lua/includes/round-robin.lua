-- A queue whose partitions are served round-robin. 'partitions:<name>' lists the partitions that have entries, and
-- 'queue:<name>|<partition>' holds those entries. No name contains '|', so no two queues share a key.
local call = require('includes/call')
local keys = require('includes/keys')
local writes = require('includes/writes')

local roundRobin = {}
local deferredByName = {}

function roundRobin.getPartitionsKey(name)
  return keys.partitions .. ':' .. name
end

function roundRobin.getEntriesKey(name, partition)
  return keys.queue .. ':' .. name .. '|' .. partition
end

local function flush(name)
  local partitions, created = deferredByName[name], {}
  deferredByName[name] = nil
  for _, partition in ipairs(partitions or {}) do
    local ids = partitions[partition]
    if call.isolate(writes.runChunked, 'RPUSH', roundRobin.getEntriesKey(name, partition), ids) == #ids then
      created[#created + 1] = partition
    end
  end
  writes.runChunked('RPUSH', roundRobin.getPartitionsKey(name), created)
end

function roundRobin.push(name, partition, id)
  local partitions = deferredByName[name]
  if not partitions then
    partitions = {}
    deferredByName[name] = partitions
  end
  local ids = partitions[partition]
  if ids then
    ids[#ids + 1] = id
  else
    partitions[partition] = { id }
    partitions[#partitions + 1] = partition
  end
end

function roundRobin.hasEntries(name)
  return deferredByName[name] ~= nil or redis.call('EXISTS', roundRobin.getPartitionsKey(name)) == 1
end

-- Appends up to `count` entries to `taken`, and returns whether the partition has more.
local function takeFromPartition(name, partition, count, taken, allowance)
  local key = roundRobin.getEntriesKey(name, partition)
  local ids = redis.call('LPOP', key, count) or {}
  for _, id in ipairs(ids) do
    taken[#taken + 1] = id
  end
  if allowance then
    allowance[partition] = allowance[partition] - #ids
  end
  return #ids == count and redis.call('EXISTS', key) == 1
end

-- Appends ids to `taken` until it holds `total` or the queue is empty. `allowance`, if given, maps a partition to how
-- many entries it may still give, and is counted down.
function roundRobin.take(name, total, taken, allowance)
  flush(name)
  local partitionsKey, exhausted = roundRobin.getPartitionsKey(name), {}
  while #taken < total do
    local partitions = redis.call('LPOP', partitionsKey, total - #taken)
    if not partitions then
      break
    end
    local share, remaining = math.floor((total - #taken) / #partitions), {}
    for _, partition in ipairs(partitions) do
      local count = allowance and math.min(share, allowance[partition]) or share
      if count <= 0 then
        exhausted[#exhausted + 1] = partition
      elseif call.isolate(takeFromPartition, name, partition, count, taken, allowance) then
        remaining[#remaining + 1] = partition
      end
    end
    writes.runChunked('RPUSH', partitionsKey, remaining)
  end
  writes.runChunked('RPUSH', partitionsKey, exhausted)
  return taken
end

-- The first id of each of the next `count` partitions.
function roundRobin.peek(name, count)
  local ids = {}
  for _, partition in ipairs(redis.call('LRANGE', roundRobin.getPartitionsKey(name), 0, count - 1)) do
    ids[#ids + 1] = redis.call('LINDEX', roundRobin.getEntriesKey(name, partition), 0) or nil
  end
  return ids
end

call.addFinalizer('queues', function()
  for name in pairs(deferredByName) do
    call.isolate(flush, name)
  end
end)

return roundRobin
