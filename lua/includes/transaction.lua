-- Loading and saving a transaction. Every script that reads a transaction before it changes it does so through here.
local call = require('includes/call')
local counters = require('includes/counters')
local keys = require('includes/keys')
local record = require('includes/record')
local writes = require('includes/writes')

local IS_FINAL = CONSTANTS.isFinalStatus

local transaction = {}

-- The fields that any change reads, and those that are given.
function transaction.listFields(...)
  return { 'status', 'sequenceOfUpdate', 'owner', 'size', 'watchers', 'hooks', 'lease', 'evictedSequence', ... }
end

function transaction.load(txId, fields)
  call.touchedIds[#call.touchedIds + 1] = txId
  return record.load(txId, fields or transaction.listFields())
end

function transaction.isFinal(tx)
  return IS_FINAL[tx.status]
end

function transaction.isLeasedBy(tx, runner)
  return tx.status == 'running' and tx.lease == runner
end

-- Why a caller may not use this transaction, if so. An empty `owner` is an operator. For a client, `right` must be
-- among the rights of the transaction's pipeline, which outlive a deploy that removes the pipeline.
function transaction.checkAccess(tx, owner, right)
  if not tx.status then
    return 'missing'
  elseif owner == '' then
    return nil
  elseif owner ~= tx.owner then
    return 'notFound'
  end
  local rights = right and (call.getSetting('rights:' .. tx.transactionType) or '')
  return rights and not string.find(rights, ' ' .. right .. ' ', 1, true) and 'forbidden' or nil
end

-- What the transaction counts against its owner's byte limit.
function transaction.getResidentBytes(tx)
  return CONSTANTS.overheadBytes + (tx.evictedSequence and (tx.residentBytes or 0) or tx.size)
end

function transaction.addBytes(tx, byteCount)
  record.set(tx, 'size', tx.size + byteCount)
  if tx.evictedSequence then
    record.set(tx, 'residentBytes', (tx.residentBytes or 0) + byteCount)
  end
  counters.addUsage(tx.owner, 0, byteCount)
end

-- `hooks` is '<change or complete> <node group>'.
function transaction.enqueueHook(tx)
  if tx.hooks then
    local trigger, nodeGroup = string.match(tx.hooks, '(%a+) (.+)')
    if trigger == 'change' or IS_FINAL[tx.status] then
      require('includes/notifications').enqueue(tx, 'hooks:' .. nodeGroup)
    end
  end
end

function transaction.setStatus(tx, status)
  if tx.status ~= status then
    if tx.status then
      counters.add(tx.status, -1)
    end
    counters.add(status, 1)
    record.set(tx, 'status', status)
    transaction.enqueueHook(tx)
  end
end

-- The batch will still subtract the bytes that it recorded, so they are counted again for the transaction's own
-- eviction.
local function excludeFromBatch(tx)
  redis.call('SADD', require('includes/batches').getExcludedKey(tx.archiveBatch), tx.id)
  counters.addUsage(tx.owner, 0, CONSTANTS.overheadBytes + record.readValues(tx, { 'size' })[1])
  record.delete(tx, 'archiveBatch')
end

-- Writes the changes without a new sequence. Whoever relies on an unchanged hash is notified: the runner of a running
-- transaction, and the batch of a finished one.
function transaction.write(tx)
  if tx.status == 'running' then
    writes.defer('SADD', keys.modified .. ':' .. tx.lease, tx.id)
  elseif IS_FINAL[tx.status] and tx.archiveBatch then
    excludeFromBatch(tx)
  end
  record.write(tx)
end

local function scheduleArchiving(tx)
  local archiving = require('includes/archiving')
  if not tx.evictedSequence then
    archiving.markLive(tx.id)
    archiving.scheduleSnapshot(tx.id, call.now)
  elseif not tx.webhook_phase and not tx.hook_phase then
    archiving.requestRestore(tx.id)
  end
end

-- Writes a change that readers can see. The higher sequence also invalidates any pending eviction.
function transaction.save(tx)
  local isFinal = IS_FINAL[tx.status]
  local satisfied = tx.watchers and require('includes/watchers').takeSatisfied(tx, isFinal or tx.status == 'stuck')
  if isFinal then
    scheduleArchiving(tx)
    if satisfied and satisfied.deliversResult and not tx.notifiedTime then
      record.set(tx, 'notifiedTime', call.nowText)
    end
  end
  record.set(tx, 'sequenceOfUpdate', tx.sequenceOfUpdate + 1)
  record.put(tx, 'lastUpdated', call.nowText)
  transaction.write(tx)
  if satisfied then
    require('includes/watchers').notify(tx, satisfied)
  end
end

return transaction
