#!lua flags=allow-oom
-- Wakes the sleepers whose time has come, and grants the permits that a rate or a circuit breaker now allows.
local archiving = require('includes/archiving')
local call = require('includes/call')
local deadlines = require('includes/deadlines')
local keys = require('includes/keys')
local lifecycle = require('includes/lifecycle')
local transaction = require('includes/transaction')

local MAX_TIMERS = 100
local MAX_PERMIT_KEYS = 50
local FIELDS = lifecycle.listWakeFields('wokeBy')

-- The timer of an offloaded sleeper is due early, so that it is restored before its wake time.
local function fireTimer(txId)
  local tx = transaction.load(txId, FIELDS)
  local wakeTime = tx.status == 'sleeping' and tonumber(tx.retry_wakeTime)
  if wakeTime and wakeTime <= call.now then
    lifecycle.wake(tx)
    transaction.save(tx)
  elseif wakeTime then
    lifecycle.addTimer(txId, wakeTime)
    if tx.evictedSequence then
      archiving.requestRestore(txId)
    end
  end
end

local function wakeDue()
  for _, txId in ipairs(deadlines.takeDue(keys.timers, MAX_TIMERS)) do
    call.isolate(fireTimer, txId)
  end
  for _, key in ipairs(deadlines.leaseDue(keys.permitTimers, MAX_PERMIT_KEYS, CONSTANTS.taskLeaseMs)) do
    call.isolate(require('includes/permit-keys').grant, key)
  end
  return {}
end

return call.runOnce(wakeDue)
