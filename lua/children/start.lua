#!lua flags=allow-oom
-- A running util/parallel step starts as many of the offered children as its concurrency allows. While its owner is at
-- the byte limit, it has one active child at a time.
--
-- Args     see includes/lease; then txId, entry, concurrency, whether it stops on a failure, the child pipeline (JSON),
--          the children's other fields (packed), and a list of random, input, and mutex key or ''
-- Results  'ok', then how many have started, are unfinished, are active, have failed and have passed an irreversible
--          step, and the bytes collected | 'stale'
local call = require('includes/call')
local counters = require('includes/counters')
local fanOut = require('includes/fan-out')
local lease = require('includes/lease')
local lifecycle = require('includes/lifecycle')
local record = require('includes/record')
local transaction = require('includes/transaction')

local function startChildren()
  local txId, entry, concurrency, stopsOnFailure, pipelineText, packed = call.readArguments(6)
  local first, last = call.readRange()
  local parent, pipeline = transaction.load(txId), cjson.decode(pipelineText)
  if not transaction.isLeasedBy(parent, lease.runner) then
    return { 'stale' }
  end
  local counts, unfinishedCount, activeCount = fanOut.readCounts(parent, entry), fanOut.countChildren(txId)
  local isStopped = parent.cancelRequested or parent.abortRequested or stopsOnFailure ~= '' and counts.failed > 0
  for index = first, isStopped and 0 or last, 3 do
    if activeCount >= tonumber(concurrency) or activeCount > 0 and counters.hasReachedByteLimit(parent.owner) then
      break
    end
    local slot, input = 'child:' .. entry .. ':' .. counts.started, call.argv[index + 1]
    local fields = call.join(packed, 'transactionInput', input, 'parentSlot', slot)
    local childId = lifecycle.create(call.argv[index], parent.owner, pipeline, #input, fields)
    lifecycle.admit(
      childId,
      parent.owner,
      pipeline,
      pipeline.throttle,
      call.argv[index + 2] ~= '' and call.argv[index + 2]
    )
    redis.call('SADD', fanOut.getChildrenKey(txId), childId)
    -- The parent is written with each child, so that a script error cannot start an item twice.
    counts.started, unfinishedCount, activeCount = counts.started + 1, unfinishedCount + 1, activeCount + 1
    record.put(parent, slot, childId)
    transaction.addBytes(parent, #slot + #childId)
    fanOut.writeCounts(parent, counts)
    transaction.write(parent)
  end
  return { 'ok', counts.started, unfinishedCount, activeCount, counts.failed, counts.irreversible, counts.bytes }
end

return lease.runFenced(startChildren)
