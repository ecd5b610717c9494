#!lua flags=allow-oom
-- Empties a pool of a node group that is no longer deployed: its transactions become stuck, and its hooks move to the
-- master group.
--
-- Args     pool
local call = require('includes/call')
local deadlines = require('includes/deadlines')
local ending = require('includes/ending')
local liveness = require('includes/liveness')
local notifications = require('includes/notifications')
local record = require('includes/record')
local roundRobin = require('includes/round-robin')
local runQueue = require('includes/run-queue')
local transaction = require('includes/transaction')

local BATCH_SIZE = 100

local pool = call.readArguments(1)
local nodeGroup = liveness.getNodeGroup(pool)

local function moveHook(txId)
  local tx = transaction.load(txId)
  if tx.hook_phase then
    record.set(tx, 'hooks', string.match(tx.hooks, '%a+') .. ' master')
    notifications.markReady(tx, 'hooks:master')
    transaction.write(tx)
  end
end

local function markStuck(txId)
  local tx = transaction.load(txId)
  if runQueue.isReady(tx) then
    ending.markStuck(tx, 'The node group "' .. nodeGroup .. '" is not deployed')
    transaction.save(tx)
  end
end

local function drain()
  if liveness.isDeployed(nodeGroup) then
    return {}
  end
  local hasHooks = string.find(pool, '^hooks:')
  local txIds = hasHooks
      and roundRobin.take(pool, BATCH_SIZE, deadlines.takeDue(notifications.getAttemptsKey(pool), BATCH_SIZE))
    or runQueue.take(pool, BATCH_SIZE, 0)
  for _, txId in ipairs(txIds) do
    call.isolate(hasHooks and moveHook or markStuck, txId)
  end
  return {}
end

return call.runOnce(drain)
