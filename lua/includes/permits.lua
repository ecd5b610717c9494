-- A transaction's permits. Before it is queued for a runner it acquires, one after another:
--   its mutexes    'mutex=<name> <owner> <digest>', held until it finishes
--   its throttle   '<pipeline>' or '<pipeline> <owner>', held until it sleeps, is stuck or finishes
--   its resource   'resource=<name>', held for one run
-- A runner may also make it wait on 'pause=<kind> <name>', which is never held.
--
-- The fields `mutexes`, `throttle` and `resource` say what it needs. `permits` has the keys that it holds, each between
-- bars. While it waits, `permit` is 'requested' and `permitKey` is the key.
local archiving = require('includes/archiving')
local call = require('includes/call')
local permitMessages = require('includes/permit-messages')
local record = require('includes/record')
local transaction = require('includes/transaction')

local permits = { handlers = {} }

local function isHeld(tx, key)
  return tx.permits and string.find(tx.permits, '|' .. key .. '|', 1, true)
end

local function listKeys(text)
  return string.gmatch(text or '', '[^|]+')
end

function permits.findHeld(tx, kind)
  for key in listKeys(tx.permits) do
    if permitMessages.getKind(key) == kind then
      return key
    end
  end
end

function permits.request(tx, key)
  local isStart = tx.throttleStart and permitMessages.getKind(key) == 'throttle'
  record.set(tx, 'permit', 'requested')
  record.set(tx, 'permitKey', key)
  archiving.scheduleOffload(tx)
  permitMessages.sendToKey('request', key, tx.id, tx.owner, isStart and 'new' or 'woken')
end

local function getThrottleKey(tx)
  local pipeline = string.match(tx.throttle, '%S+')
  return cjson.decode(call.getSetting('throttle:' .. pipeline) or '{}').byOwner and pipeline .. ' ' .. tx.owner
    or pipeline
end

local function findMissingMutex(tx)
  for key in listKeys(tx.mutexes) do
    if not isHeld(tx, key) then
      return key
    end
  end
end

-- Requests the next permit that it lacks. Returns false if it has them all, and so is ready for a runner.
function permits.acquireNext(tx)
  local key = findMissingMutex(tx)
  -- A start with a `startAt` takes its mutexes first, which keeps its position among the starts.
  local notBefore = not key and tx.mutexes and tonumber(tx.notBefore)
  if notBefore then
    record.clear(tx, 'notBefore')
    if notBefore > call.now then
      require('includes/lifecycle').sleep(tx, notBefore)
      return true
    end
  end
  key = key
    or tx.throttle and not permits.findHeld(tx, 'throttle') and getThrottleKey(tx)
    or tx.resource and not permits.findHeld(tx, 'resource') and 'resource=' .. tx.resource
  if key then
    permits.request(tx, key)
  end
  return key
end

-- The waiter stays in its queue, and returns the permit when it is granted.
function permits.withdrawRequest(tx)
  archiving.unscheduleSnapshot(tx.id)
  record.clear(tx, 'permit')
end

-- Releases what it holds of `kind`, and withdraws any such request. The other arguments describe a resource's run: see
-- includes/resources.
function permits.release(tx, kind, result, pauseMs)
  if tx.permit and permitMessages.getKind(tx.permitKey) == kind then
    permits.withdrawRequest(tx)
  end
  local kept = '|'
  for key in listKeys(tx.permits) do
    if permitMessages.getKind(key) == kind then
      permitMessages.sendToKey('release', key, tx.id, result or '', pauseMs or 0, tx.isProbe or '')
    else
      kept = kept .. key .. '|'
    end
  end
  if tx.permits and kept ~= tx.permits then
    record.set(tx, 'permits', kept ~= '|' and kept)
  end
  if kind == 'resource' then
    record.clear(tx, 'isProbe')
  end
end

function permits.announceHeld(tx)
  for key in listKeys(tx.permits) do
    permitMessages.sendToKey('hold', key, tx.id)
  end
end

-- Makes each key agree with the transaction, after a script error or a restore. A waiter must request again.
-- The mutex that it waits for is not released: a grant in flight would then be accepted beside the next holder's.
function permits.reconcile(tx)
  local awaitedKey = tx.status == 'queued' and tx.permit and tx.permitKey
  record.clear(tx, 'permit')
  permits.announceHeld(tx)
  for key in listKeys((tx.mutexes or '') .. '|' .. (tx.permitKey or '')) do
    if not isHeld(tx, key) and not (key == awaitedKey and permitMessages.getKind(key) == 'mutex') then
      permitMessages.sendToKey('release', key, tx.id, 'unused')
    end
  end
end

-- Returns the transaction, with its request removed, if it still waits for `key`.
local function takeRequest(key, txId)
  local lifecycle = require('includes/lifecycle')
  local tx = transaction.load(txId, lifecycle.listWakeFields('permit', 'permitKey', 'permits', 'throttleStart'))
  if tx.permit and tx.permitKey == key then
    permits.withdrawRequest(tx)
    return tx, true
  end
  return tx, false
end

local function continueWithNext(tx, isNew)
  require('includes/lifecycle').enqueue(tx, isNew)
  transaction.save(tx)
end

local function acceptPermit(key, txId, isProbe)
  local tx, wasRequested = takeRequest(key, txId)
  if not wasRequested then
    return isHeld(tx, key) or permitMessages.sendToKey('release', key, txId, 'unused', 0, isProbe or '')
  end
  local kind = permitMessages.getKind(key)
  local isNew = kind == 'mutex' or tx.throttleStart
  record.set(tx, 'permits', (tx.permits or '|') .. key .. '|')
  if isProbe then
    record.set(tx, 'isProbe', isProbe)
  elseif kind == 'throttle' then
    record.clear(tx, 'throttleStart')
  end
  continueWithNext(tx, isNew)
end

function permits.handlers.grant(key, txId)
  acceptPermit(key, txId)
end

-- The one run that an open circuit breaker allows.
function permits.handlers.grantProbe(key, txId)
  acceptPermit(key, txId, '1')
end

-- The key no longer applies: its pause has ended, or a deploy has changed its throttle's `by`.
function permits.handlers.dismiss(key, txId)
  local tx, wasRequested = takeRequest(key, txId)
  if wasRequested then
    continueWithNext(tx, tx.throttleStart)
  end
end

return permits
