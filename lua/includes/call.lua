-- The frame of every script: its shard, the time, its arguments, resends and error handling.
--
-- KEYS[1]  the shard's meta hash
-- KEYS[2]  a key that never exists. While a slot moves key by key, Redis therefore refuses the whole script.
-- ARGV     shard, shard count, session, call number, deadline; then the script's own arguments.
-- Reply    { status, real time, engine time, pools to invoke, results, error }. With the status 'ok', `error` is a
--          script error that the sweeper will repair. Any status but 'ok' and 'error' changed nothing.
local CACHED_REPLY_MS = 60000
local MAX_REPLY_BYTES = 1048576
-- The work that modules defer until the script's body has run. Each may give work to those after it.
local FINALIZERS = { 'permits', 'watchers', 'scheduler', 'queues', 'counters', 'writes' }

local argv, argumentCount = ARGV, #ARGV
local format, shardCount, clockOffset, storeFault, pauses, hasSchemas =
  unpack(redis.call('HMGET', KEYS[1], 'format', 'shards', 'clockOffset', 'storeFault', 'pauses', 'hasSchemas'))
local time = redis.call('TIME')
local micros = tonumber(time[2])

local call = {
  argv = argv,
  meta = KEYS[1],
  prefix = string.sub(KEYS[1], 1, -5) .. CONSTANTS.format .. ':',
  shard = tonumber(argv[1]),
  shardCount = tonumber(argv[2]),
  -- Leases and liveness use real time. All else uses engine time, which a test can move forward.
  realTime = time[1] * 1000 + math.floor(micros / 1000),
  micros = micros % 1000,
  storeFault = storeFault,
  pauses = pauses,
  hasSchemas = hasSchemas,
  invocations = {},
  -- The transactions that this call may have changed. After a script error, the sweeper reindexes them.
  touchedIds = {},
  repairDelayMs = 0,
}
call.now = call.realTime + (tonumber(clockOffset) or 0)
call.nowText = string.format('%d', call.now)

local position, itemEnd = 6, argumentCount + 1
local settings, finalizers = {}, {}
local lastError

function call.readArguments(count)
  position = position + count
  return unpack(argv, position - count, position - 1)
end

-- Reads a counted list of arguments, and returns its first and last index in `argv`. Empty lists at the end of an item
-- may be left out.
function call.readRange()
  if position >= itemEnd then
    return 1, 0
  end
  local first = position + 1
  position = first + argv[position]
  return first, position - 1
end

function call.readList()
  local list, first, last = {}, call.readRange()
  for index = first, last do
    list[index - first + 1] = argv[index]
  end
  return list
end

function call.getSetting(name)
  if settings[name] == nil then
    settings[name] = redis.call('HGET', call.meta, name)
  end
  return settings[name]
end

function call.join(...)
  return table.concat({ ... }, CONSTANTS.separator)
end

function call.addFinalizer(name, finalizer)
  finalizers[name] = finalizer
end

-- Returns the result of `operation`, or false if it raised an error. Redis has no rollback, so an error that ended
-- the script would leave the other items of its batch outside their indexes.
function call.isolate(operation, ...)
  local isOk, result = pcall(operation, ...)
  if not isOk then
    lastError = type(result) == 'table' and result.err or tostring(result)
  end
  return isOk and result
end

-- Returns a body that applies `operation` to each item of a batch. An item is a counted list of arguments. The body
-- stops once the reply is large or an operation sets `call.isBudgetExhausted`, and
-- the caller sends the remaining items again.
function call.forEachItem(operation)
  return function()
    local results, byteCount = {}, 0
    while position <= argumentCount and byteCount < MAX_REPLY_BYTES and not call.isBudgetExhausted do
      itemEnd = position + argv[position] + 1
      position = position + 1
      local result = call.isolate(operation) or 'error'
      results[#results + 1], position = result, itemEnd
      byteCount = byteCount + #result
    end
    return results
  end
end

local function buildRejection(status, detail)
  return { status, call.realTime, call.now, {}, { detail } }
end

local function checkShard(options)
  if not format then
    return not options.allowsUninstalled and buildRejection('uninstalled')
  elseif format ~= CONSTANTS.format then
    return buildRejection('format', format)
  elseif shardCount ~= argv[2] then
    return buildRejection('shards', shardCount)
  elseif storeFault and not options.allowsStoreFault then
    return buildRejection('storeFault', storeFault)
  end
end

local function runBody(body)
  local results = call.isolate(body)
  for index = 1, #FINALIZERS do
    local finalizer = finalizers[FINALIZERS[index]]
    if finalizer then
      call.isolate(finalizer)
    end
  end
  for _, txId in ipairs(lastError and call.touchedIds or {}) do
    -- A read-only script has nothing to repair, and is refused this write.
    redis.pcall('ZADD', call.prefix .. 'repairs', 'NX', call.now + call.repairDelayMs, txId)
  end
  return results
end

local function buildReply(invocations, results)
  return { results and 'ok' or 'error', call.realTime, call.now, invocations, results or {}, lastError }
end

-- Runs a body that changes nothing, or that is harmless to repeat at any later time.
function call.runIdempotent(body, options)
  return checkShard(options or {}) or buildReply(call.invocations, runBody(body))
end

-- Runs a body at most once. A session has one call in flight at a time and caches the reply of its latest, so a call
-- that is sent again gets its first reply. The cached reply outlives the call's deadline, after which it is refused.
-- `options.expand` turns the results into a reply that would be too large to cache.
function call.runOnce(body, options)
  options = options or {}
  local rejection = checkShard(options)
  if rejection then
    return rejection
  end
  local key, callNumber = call.prefix .. 'cachedReply:' .. argv[3], tonumber(argv[4])
  local cached = redis.call('GET', key)
  local latestNumber = cached and struct.unpack('>d', cached) or 0
  local remainingMs = argv[5] - call.realTime
  local invocations, results
  if latestNumber == callNumber then
    invocations, results, lastError = cmsgpack.unpack(string.sub(cached, 9))
  elseif latestNumber > callNumber or remainingMs < 0 then
    return buildRejection('expired')
  else
    invocations, results = call.invocations, runBody(body)
    cached = struct.pack('>d', callNumber) .. cmsgpack.pack(invocations, results, lastError)
    redis.call('SET', key, cached, 'PX', remainingMs + CACHED_REPLY_MS)
  end
  return buildReply(invocations, results and options.expand and options.expand(results) or results)
end

return call
