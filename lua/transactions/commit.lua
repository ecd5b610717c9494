#!lua flags=allow-oom
-- Reads a leased transaction, stores the outcome of a run, and applies the next action. It handles every case;
-- transactions/write and transactions/finish are shortcuts for a transaction that nothing else has changed.
--
-- Args     see includes/lease
-- Item     txId, action, whether the runner knows of a cancel, bytes added, packed fields to set, fields to delete,
--          and each switch that the step read from its claim with the sequence of that change. The action is JSON:
--          { type: 'continue' | 'markStuck' }
--          { type: 'enqueue', nodeGroup, throttle?, isStart?, pause? }
--          { type: 'sleep', after?, at?, wakeSwitch?, wakeChildren?, isRetry?, deep? }
--          { type: 'finish', status }
--          Any may have the `resource` of the next run; `resourceRun`: { result, pauseMs? }; and `consumed`: a list
--          of { name, index, byteCount }.
-- Result   'ok' | 'aborted' (stored, and its parent's abort has ended it) | 'stale'
--          'cancelled'   a cancel came first: nothing is stored, and the runner decides again
local call = require('includes/call')
local ending = require('includes/ending')
local lease = require('includes/lease')
local lifecycle = require('includes/lifecycle')
local record = require('includes/record')
local transaction = require('includes/transaction')

local COMMON = { 'cancelRequested', 'abortRequested', 'throttle', 'resource', 'permit', 'fanOut' }
local FIELDS = {
  sleep = transaction.listFields('switchCount', 'retry_wakeTime', 'retry_wakeSwitch', unpack(COMMON)),
  -- stylua: ignore
  finish = transaction.listFields(
    'transactionType', 'startTime', 'webhook', 'parent', 'switchesUnread', 'archiveBatch', 'notifiedTime', 'mutexes',
    unpack(COMMON)
  ),
}

local actions = {}

function actions.enqueue(tx, action)
  record.set(tx, 'nodeGroup', action.nodeGroup)
  lifecycle.setThrottle(tx, action.throttle or false, action.isStart)
  if not action.pause then
    return lifecycle.enqueue(tx)
  end
  lifecycle.releaseRunPermits(tx)
  -- Otherwise every start that accumulates during the pause would bypass the throttle's rate at its end.
  record.set(tx, 'throttleStart', tx.throttle and action.isStart and '1')
  transaction.setStatus(tx, 'queued')
  require('includes/permits').request(tx, 'pause=' .. action.pause)
end

-- Why a step that would sleep must be rerun at once, if it must.
local function findRerunCause(tx, action)
  local hasChange = action.isRetry and tx.switchCount and require('includes/switches').clearFlags(tx, action.wakeSwitch)
  local hasEvent = string.find(action.wakeSwitch or '', CONSTANTS.eventPrefix, 1, true)
    and require('includes/event-queues').markRerun(tx, action.wakeSwitch, action.consumed)
  return (hasChange or action.wakeChildren and require('includes/fan-out').isWaitOver(tx)) and 'switch'
    or hasEvent and 'event'
end

function actions.sleep(tx, action)
  -- The clock's milliseconds are rounded down, so one more keeps a timer from being early.
  local afterTime = action.after and call.now + action.after + (action.after > 0 and 1 or 0)
  local wakeTime = math.min(afterTime or math.huge, action.at or math.huge)
  if action.wakeChildren then
    record.set(tx, 'childrenWakeAt', action.wakeChildren)
  end
  local rerunCause = findRerunCause(tx, action)
  if rerunCause then
    record.set(tx, 'wokeBy', rerunCause)
    lifecycle.enqueue(tx)
  elseif wakeTime <= call.now then
    lifecycle.enqueue(tx)
  else
    lifecycle.sleep(tx, wakeTime < math.huge and wakeTime, action.wakeSwitch)
    if action.deep then
      require('includes/archiving').scheduleSnapshot(tx.id, call.now)
      require('includes/scheduler').scheduleWork('archiver', call.now)
    end
  end
end

function actions.markStuck(tx)
  ending.markStuck(tx)
end

function actions.finish(tx, action)
  ending.finish(tx, action.status)
end

local function applyChanges(tx, byteCount)
  local packed = call.readArguments(1)
  for _, field in ipairs(call.readList()) do
    record.delete(tx, field)
  end
  record.putPacked(tx, packed)
  if byteCount ~= '0' then
    transaction.addBytes(tx, byteCount)
  end
  if tx.fanOut then
    record.clear(tx, 'childrenWakeAt')
  end
  local first, last = call.readRange()
  for index = first, last, 2 do
    require('includes/switches').markRead(tx, call.argv[index], call.argv[index + 1])
  end
end

local function commit()
  local txId, actionText, knowsOfCancel, byteCount = call.readArguments(4)
  local action = cjson.decode(actionText)
  local tx = transaction.load(txId, FIELDS[action.type] or FIELDS.sleep)
  if not transaction.isLeasedBy(tx, lease.runner) then
    return 'stale'
  elseif tx.cancelRequested and knowsOfCancel == '' then
    return 'cancelled'
  end
  -- A resource's permit is for one run, and is not kept while the transaction waits for another.
  if tx.resource and (action.resourceRun or action.type ~= 'continue' or action.resource ~= tx.resource) then
    local run = action.resourceRun or {}
    require('includes/permits').release(tx, 'resource', run.result, run.pauseMs)
  end
  applyChanges(tx, byteCount)
  record.set(tx, 'resource', action.resource)
  for _, consumed in ipairs(action.consumed or {}) do
    require('includes/event-queues').consume(tx, consumed.name, consumed.index, consumed.byteCount)
  end
  local isAborted = tx.abortRequested and action.type ~= 'finish'
  if isAborted or action.type ~= 'continue' then
    local apply = isAborted and ending.finishRequestedAbort or actions[action.type]
    apply(tx, action)
  end
  transaction.save(tx)
  if tx.status ~= 'running' then
    lease.release(tx)
  end
  return isAborted and 'aborted' or 'ok'
end

return lease.runFenced(call.forEachItem(commit))
