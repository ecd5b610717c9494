#!lua flags=allow-oom
-- One bounded step of migrating a shard from format 1 to format 2. The meta hash records the progress, so any number of
-- callers can repeat it until it is done.
--
-- 1. 'draining': the runners of format 1 are signalled to exit, and get a few seconds to store their running steps.
-- 2. The fence: `format` becomes a value that neither release accepts, and the keys with fixed names are renamed.
-- 3. 'migrating': a scan moves each remaining key. Queues and permits are not converted: each transaction that was in
--    one is listed in `repairs`, from which the sweeper reindexes it in its old order.
-- 4. 'done': one server process has completed a scan, and the shard has format 2 with the given settings.
--
-- KEYS[1]  the shard's meta hash
-- ARGV     shard count, then names and values of settings
-- Reply    the phase; or 'shards' if the stored shard count differs
local MIGRATING = '1-to-2'
local MAX_DRAIN_MS = 5000
local KEYS_PER_STEP = 2000
local FIELDS_PER_STEP = 1000
-- An offloaded sleeper always has these: owner, transactionType, status, size, sequenceOfUpdate and evictedSequence.
local OFFLOADED_FIELD_COUNT = 6
local OVERHEAD_BYTES = 512
local IS_FINAL = { success = true, failed = true, aborted = true, cancelled = true }
-- stylua: ignore
local FIXED_KEYS = {
  plans = 'plans', apiKeys = 'apiKeys', counts = 'counts', externalIds = 'externalIds', references = 'references',
  live = 'live', stuck = 'stuck', leases = 'leases', restores = 'restores', pools = 'pools',
  retry_wakeTime = 'timers', archiveDue = 'snapshots',
}
local RENAMED_KINDS =
  { seen = 'fingerprints', due = 'attempts', starts = 'permitStarts', events = 'events', minute = 'minute' }

local meta = KEYS[1]
local oldPrefix, newPrefix = string.sub(meta, 1, -5) .. '1:', string.sub(meta, 1, -5) .. '2:'
local time = redis.call('TIME')
local realTime = time[1] * 1000 + math.floor(time[2] / 1000)
local now = realTime + (redis.call('HGET', meta, 'clockOffset') or 0)
local usage = {}

local function drain()
  redis.call('HSET', meta, 'release', MIGRATING, 'maxRunners', 0)
  redis.call('HSETNX', meta, 'drainDeadline', realTime + MAX_DRAIN_MS)
  local hasRunners = redis.call('ZCOUNT', oldPrefix .. 'leases', realTime, '+inf') > 0
  return not hasRunners or realTime >= tonumber(redis.call('HGET', meta, 'drainDeadline'))
end

local function deleteFields(key, pattern)
  for _, field in ipairs(redis.call('HKEYS', key)) do
    if string.find(field, pattern) then
      redis.call('HDEL', key, field)
    end
  end
end

local function fence()
  redis.call('HSET', meta, 'format', MIGRATING)
  for oldName, newName in pairs(FIXED_KEYS) do
    if redis.call('EXISTS', oldPrefix .. oldName) == 1 then
      redis.call('RENAME', oldPrefix .. oldName, newPrefix .. newName)
    end
  end
  for _, pool in ipairs(redis.call('SMEMBERS', newPrefix .. 'pools')) do
    if string.find(pool, '^suspects:') then
      redis.call('SREM', newPrefix .. 'pools', pool)
    end
  end
  deleteFields(newPrefix .. 'counts', '^queued ')
  deleteFields(newPrefix .. 'counts', '^event bytes$')
  deleteFields(meta, '^sweeper')
  deleteFields(meta, '^pipeline:')
end

local function renameField(key, oldName, newName)
  local value = redis.call('HGET', key, oldName)
  if value then
    redis.call('HSET', key, newName, value)
    redis.call('HDEL', key, oldName)
  end
end

-- Moves event ids into their buckets. Returns the bytes of the switch fields, or nothing if more ids remain.
local function convertSwitches(key)
  local cursor, byteCount, convertedCount = '0', 0, 0
  repeat
    local flat
    cursor, flat = unpack(redis.call('HSCAN', key, cursor, 'MATCH', 'switch*', 'COUNT', FIELDS_PER_STEP))
    for index = 1, #flat, 2 do
      local eventId = string.match(flat[index], '^switchEvent:(.*)')
      if eventId and redis.call('HDEL', key, flat[index]) == 1 then
        local digest = redis.sha1hex(eventId)
        local field, entry = 'switchEvents:' .. string.sub(digest, 1, 2), string.sub(digest, 3, 20) .. ','
        redis.call('HSET', key, field, (redis.call('HGET', key, field) or '') .. entry)
        redis.call('HINCRBY', key, 'size', #entry - #flat[index])
        convertedCount = convertedCount + 1
      end
      byteCount = byteCount + #flat[index + 1]
    end
  until cursor == '0' or convertedCount >= FIELDS_PER_STEP / 2
  return cursor == '0' and byteCount or nil
end

-- Format 1 counted a parent's unfinished children, and format 2 lists them. A reopened child's slot still has
-- 'success'.
local function listChildren(txId, key)
  local counts = cjson.decode(redis.call('HGET', key, 'fanOut'))
  for index = 0, counts.started - 1 do
    local slot = redis.call('HGET', key, 'child:' .. counts.entry .. ':' .. index) or ''
    local childId, slotStatus = string.match(slot, '^(%S+) ?(%a*)')
    local status = childId
      and (slotStatus == '' or counts.undone > 0)
      and (redis.call('HGET', oldPrefix .. childId, 'status') or redis.call('HGET', newPrefix .. childId, 'status'))
    if status and not IS_FINAL[status] then
      redis.call('SADD', newPrefix .. 'children:' .. txId, childId)
    end
  end
  redis.call('HDEL', key, 'childrenOpen')
end

-- Converts what only a transaction that is not offloaded can have. Returns whether it must be reindexed.
local function convertResident(txId, key, status)
  -- stylua: ignore
  local lease, throttle, permit, childrenOpen, webhookPhase, hookPhase, sequence = unpack(redis.call(
    'HMGET', key, 'lease', 'throttle', 'permit', 'childrenOpen', 'webhook_phase', 'hook_phase', 'sequenceOfUpdate'
  ))
  if lease then
    redis.call('HSET', key, 'lease', string.match(lease, '[^#]+'))
  end
  local cursor = throttle and redis.call('HGET', key, 'stateJSON')
  if cursor then
    redis.call('HSET', key, 'stateJSON', (string.gsub(cursor, ',"gate":', ',"throttle":', 1)))
  end
  if permit then
    redis.call('HDEL', key, 'permit')
  end
  if childrenOpen then
    listChildren(txId, key)
  end
  if webhookPhase or hookPhase then
    renameField(key, 'webhook_lapses', 'webhook_expiryCount')
    renameField(key, 'hook_lapses', 'hook_expiryCount')
    return true
  elseif IS_FINAL[status] and not redis.call('ZSCORE', newPrefix .. 'live', txId) then
    redis.call('ZADD', newPrefix .. 'evictions', now, txId .. ' ' .. sequence)
  end
  return childrenOpen or status ~= 'sleeping' and not IS_FINAL[status]
end

-- Returns false if the transaction needs another step.
local function migrateTransaction(txId, key)
  local owner, status, isOffloaded, wakeTime, wakeSwitch =
    unpack(redis.call('HMGET', key, 'owner', 'status', 'evictedSequence', 'retry_wakeTime', 'retry_wakeSwitch'))
  if not owner then
    -- SCAN may return a key twice.
    return true
  end
  -- Most keys are offloaded sleepers without a switch, and counting their fields is far cheaper than scanning them.
  local plainFieldCount = OFFLOADED_FIELD_COUNT + (wakeTime and 1 or 0) + (wakeSwitch and 1 or 0)
  local switchBytes = isOffloaded and redis.call('HLEN', key) == plainFieldCount and 0 or convertSwitches(key)
  if not switchBytes then
    return false
  end
  if isOffloaded and switchBytes > 0 then
    redis.call('HSET', key, 'residentBytes', switchBytes)
  elseif not isOffloaded and convertResident(txId, key, status) then
    redis.call('ZADD', newPrefix .. 'repairs', math.min(redis.call('HGET', key, 'lastUpdated'), now), txId)
  end
  local totals = usage[owner] or { unfinished = 0, bytes = 0 }
  totals.unfinished = totals.unfinished + (IS_FINAL[status] and 0 or 1)
  local byteCount = isOffloaded and switchBytes or redis.call('HGET', key, 'size')
  totals.bytes, usage[owner] = totals.bytes + OVERHEAD_BYTES + byteCount, totals
  redis.call('RENAME', key, newPrefix .. txId)
  return true
end

local function migrateEvent(id, key)
  local text, phase, digest = unpack(redis.call('HMGET', key, 'event', 'hook_phase', 'referenceDigest'))
  local webhook = string.match(text, '.*"webhook":"([^"]+)"')
  redis.call('HSET', key, 'webhookName', webhook)
  redis.call('HINCRBY', newPrefix .. 'counts', 'buffer events ' .. webhook, 1)
  redis.call('HINCRBY', newPrefix .. 'counts', 'buffer bytes ' .. webhook, #text)
  if not digest then
    redis.call('HSET', key, 'unhandledTime', now)
    redis.call('HINCRBY', newPrefix .. 'counts', 'events unhandled', 1)
  end
  if phase == 'ready' then
    redis.call('HSET', key, 'hook_phase', 'waiting')
    redis.call('ZADD', newPrefix .. 'attempts:hooks:master', now, id)
  end
  renameField(key, 'hook_lapses', 'hook_expiryCount')
  redis.call('RENAME', key, newPrefix .. id)
end

local function migrateKey(key)
  local name = string.sub(key, #oldPrefix + 1)
  if string.sub(name, 1, 3) == 'tx-' then
    return migrateTransaction(name, key)
  elseif redis.call('EXISTS', key) == 0 then
    return true
  end
  local kind, suffix = string.match(name, '^(%a+)(.*)')
  if kind == 'ev' then
    migrateEvent(name, key)
  elseif kind == 'due' then
    -- An event may have been added to the new set already.
    local newKey = newPrefix .. RENAMED_KINDS.due .. suffix
    redis.call('ZUNIONSTORE', newKey, 2, newKey, key)
    redis.call('UNLINK', key)
  elseif RENAMED_KINDS[kind] then
    redis.call('RENAME', key, newPrefix .. RENAMED_KINDS[kind] .. suffix)
  else
    redis.call('UNLINK', key)
  end
  return true
end

-- Returns whether the scan is complete. A cursor is valid only in the process that returned it, so a restart or a
-- failover begins the scan again.
local function migratePage()
  local replicationId = string.match(redis.call('INFO', 'replication'), 'master_replid:(%w+)')
  local cursor, cursorReplicationId = unpack(redis.call('HMGET', meta, 'migrationCursor', 'migrationReplicationId'))
  cursor = cursorReplicationId == replicationId and cursor or '0'
  local nextCursor, foundKeys = unpack(redis.call('SCAN', cursor, 'MATCH', oldPrefix .. '*', 'COUNT', KEYS_PER_STEP))
  for index = 1, #foundKeys do
    if not migrateKey(foundKeys[index]) then
      nextCursor = nil
      break
    end
  end
  for owner, totals in pairs(usage) do
    redis.call('HINCRBY', newPrefix .. 'usage', 'bytes ' .. owner, totals.bytes)
    if totals.unfinished > 0 then
      redis.call('HINCRBY', newPrefix .. 'usage', 'unfinished ' .. owner, totals.unfinished)
    end
  end
  redis.call('HSET', meta, 'migrationCursor', nextCursor or cursor, 'migrationReplicationId', replicationId)
  return nextCursor == '0'
end

local format, shardCount = unpack(redis.call('HMGET', meta, 'format', 'shards'))
if format ~= '1' and format ~= MIGRATING then
  return 'done'
elseif shardCount ~= ARGV[1] then
  return 'shards'
elseif format == '1' then
  if not drain() then
    return 'draining'
  end
  fence()
end
if not migratePage() then
  return 'migrating'
end
redis.call('HDEL', meta, 'drainDeadline', 'migrationCursor', 'migrationReplicationId')
for index = 2, #ARGV, 2 do
  redis.call('HSET', meta, ARGV[index], ARGV[index + 1])
end
redis.call('HSET', meta, 'format', '2')
return 'done'
