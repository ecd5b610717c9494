#!lua flags=allow-oom
-- The archiver's heartbeat: leases it what to restore from Postgres and what to save there. If the reply is lost, that
-- work is due again when its lease expires.
--
-- Args     worker, claim sequence (0 joins the pool), mode (as for transactions/claim), how many to restore, how many
--          snapshots and batches to save
-- Results  'more' | 'empty' | 'unverified' | 'exited'; the time before which to prune, or ''; the number of this save
--          and how many saves Postgres has confirmed; three lists joined by spaces: txIds to restore, batch ids, and
--          txIds to read in pages; then 'complete' with the fields of each other snapshot
local archiving = require('includes/archiving')
local batches = require('includes/batches')
local call = require('includes/call')
local deadlines = require('includes/deadlines')
local keys = require('includes/keys')
local record = require('includes/record')
local scheduler = require('includes/scheduler')
local storeCheck = require('includes/store-check')

local POOL = 'archiver'
local MAX_SAVE_BYTES = 1048576
local PRUNE_INTERVAL_MS = 3600000

local sizes = {}

local function takePruneTime()
  local retentionMs = tonumber(call.getSetting('retention'))
  if call.shard ~= 0 or not retentionMs or (tonumber(call.getSetting('pruneAt')) or 0) > call.now then
    return ''
  end
  redis.call('HSET', call.meta, 'pruneAt', call.now + math.min(retentionMs, PRUNE_INTERVAL_MS))
  return string.format('%d', call.now - retentionMs)
end

local function getBatchBytes(batchId)
  return redis.call('STRLEN', batches.getRowsKey(batchId))
end

local function getSnapshotBytes(txId)
  local tx = record.load(txId, { 'size', 'status', 'permit', 'evictedSequence' })
  sizes[txId] = archiving.isInactive(tx) and not tx.evictedSequence and tonumber(tx.size)
  return sizes[txId] or 0
end

local function leaseWork(restoreCount, saveCount)
  local leaseMs = CONSTANTS.taskLeaseMs
  local restoreIds = deadlines.leaseDue(keys.restores, restoreCount, leaseMs)
  local batchIds, hasMoreBatches = deadlines.leaseDue(keys.batches, saveCount, leaseMs, getBatchBytes, MAX_SAVE_BYTES)
  local txIds, hasMoreSnapshots =
    deadlines.leaseDue(keys.snapshots, saveCount, leaseMs, getSnapshotBytes, MAX_SAVE_BYTES)
  local largeIds, snapshots = {}, {}
  for _, txId in ipairs(txIds) do
    if not sizes[txId] then
      archiving.unscheduleSnapshot(txId)
    elseif sizes[txId] <= CONSTANTS.singleReadBytes then
      snapshots[#snapshots + 1] = record.packAll(txId, 'complete')
    else
      largeIds[#largeIds + 1] = txId
    end
  end
  local pruneBefore = saveCount > 0 and takePruneTime() or ''
  local hasSave = #batchIds + #txIds > 0
  local results = {
    (hasMoreBatches or hasMoreSnapshots) and 'more' or 'empty',
    pruneBefore,
    hasSave and redis.call('HINCRBY', call.meta, 'issuedSaves', 1) or 0,
    call.getSetting('confirmedSaves') or 0,
    table.concat(restoreIds, ' '),
    table.concat(batchIds, ' '),
    table.concat(largeIds, ' '),
    unpack(snapshots),
  }
  return results, hasSave or #restoreIds > 0 or pruneBefore ~= ''
end

local function claim()
  local worker, claimSequence, mode, restoreCount, saveCount = call.readArguments(5)
  if claimSequence == '0' and not scheduler.joinPool(POOL) then
    return { 'exited' }
  end
  local results, hasWork = { 'unverified' }, true
  if mode ~= 'stop' and storeCheck.isVerified() then
    results, hasWork = leaseWork(tonumber(restoreCount), tonumber(saveCount))
  end
  if mode == 'stop' or mode == 'exitIfIdle' and not hasWork then
    scheduler.leavePool(POOL, worker)
    return { 'exited' }
  end
  scheduler.recordHeartbeat(POOL, worker, true)
  return results
end

return call.runIdempotent(claim)
