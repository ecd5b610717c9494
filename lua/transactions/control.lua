#!lua flags=allow-oom
-- An operator's actions on a transaction, and a client's cancel.
--
-- Item     txId, owner, operator, action, note (JSON), output (JSON)
-- Result   'ok' | 'refused', reason | 'missing' (absent or offloaded) | 'notFound' | 'forbidden' | 'unverified'
local call = require('includes/call')
local ending = require('includes/ending')
local history = require('includes/history')
local lifecycle = require('includes/lifecycle')
local liveness = require('includes/liveness')
local record = require('includes/record')
local transaction = require('includes/transaction')

-- Each returns the reason why it cannot be done, having changed nothing.
local actions = {}

-- Any runner can apply a cancel or a skip, so neither waits for a node group that a deploy has removed.
local function wakeInDeployedGroup(tx)
  record.clear(tx, 'notBefore')
  if not liveness.isDeployed(tx.nodeGroup) then
    record.set(tx, 'nodeGroup', 'master')
  end
  lifecycle.wake(tx, 'manual')
end

-- A runner does the undoing. One that has the transaction learns of the cancel at its commit.
function actions.cancel(tx)
  if transaction.isFinal(tx) then
    return tx.status
  elseif tx.cancelRequested then
    return nil
  elseif tx.noCancel then
    return tx.noCancel
  end
  record.set(tx, 'cancelRequested', '1')
  record.clear(tx, 'attempts')
  -- It waits for no permit that only the cancelled step needs. The runner requests what the undoing needs.
  local wasWaiting = tx.status == 'queued' and tx.permit
  if tx.throttleStart then
    lifecycle.setThrottle(tx, false)
  end
  if tx.status ~= 'running' and tx.resource then
    require('includes/permits').release(tx, 'resource', 'unused')
    record.clear(tx, 'resource')
  end
  if tx.mutexes and not tx.stateJSON and tx.status ~= 'running' and not tx.crashes then
    require('includes/permits').release(tx, 'mutex')
    record.clear(tx, 'mutexes')
  end
  if tx.permit and string.find(tx.permitKey, '^pause=') then
    require('includes/permits').withdrawRequest(tx)
  end
  if tx.status == 'sleeping' or tx.status == 'stuck' then
    wakeInDeployedGroup(tx)
  elseif wasWaiting and not tx.permit then
    record.clear(tx, 'notBefore')
    lifecycle.enqueue(tx)
  end
end

function actions.wake(tx)
  if tx.status ~= 'sleeping' then
    return tx.status
  end
  lifecycle.wake(tx, 'manual')
end

function actions.resume(tx)
  if tx.status ~= 'stuck' then
    return tx.status
  end
  -- A sleeper that was rebuilt from the archive still has to keep its delay or its startAt.
  local notBefore = tonumber(tx.notBefore) or 0
  record.clear(tx, 'notBefore')
  record.clear(tx, 'attempts')
  if notBefore > call.now then
    lifecycle.removeFromWaitIndex(tx)
    lifecycle.sleep(tx, notBefore)
  else
    lifecycle.wake(tx, 'manual')
  end
end

-- The runner takes `skipRequest` as the outcome of the next run.
function actions.skip(tx, note, output)
  if tx.status ~= 'stuck' then
    return tx.status
  end
  record.set(tx, 'skipRequest', note .. '\n' .. output)
  record.clear(tx, 'resource')
  wakeInDeployedGroup(tx)
end

function actions.abort(tx, note)
  if tx.status ~= 'stuck' and tx.status ~= 'sleeping' then
    return tx.status
  end
  lifecycle.removeFromWaitIndex(tx)
  record.set(tx, 'completionNote', note)
  ending.finish(tx, 'aborted')
end

function actions.redeliver(tx)
  if not tx.webhook then
    return 'noWebhook'
  elseif not transaction.isFinal(tx) then
    return tx.status
  end
  local eventTime = tx.webhook_eventTime
  require('includes/notifications').enqueueWebhook(tx, 'complete')
  record.set(tx, 'webhook_eventTime', eventTime)
end

local function control()
  local txId, owner, operator, action, note, output = call.readArguments(6)
  local tx = transaction.load(txId)
  local rejection = not require('includes/store-check').isVerified() and 'unverified'
    or transaction.checkAccess(tx, owner, action)
    or tx.evictedSequence and 'missing'
  if rejection then
    return rejection
  end
  local reason = tx.isLost and action ~= 'abort' and 'lost' or actions[action](tx, note, output)
  if reason then
    return call.join('refused', reason)
  end
  history.add(tx, operator, action)
  transaction.save(tx)
  return 'ok'
end

return call.runOnce(call.forEachItem(control))
