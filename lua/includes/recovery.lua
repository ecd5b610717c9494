-- What the scripts of `txyard restore` share. A shard is under repair while it has a `storeFault`, and refuses all
-- other scripts. The hash `recovery` records the progress, so that any number of restores can run, stop and continue.
local archiving = require('includes/archiving')
local call = require('includes/call')
local ending = require('includes/ending')
local keys = require('includes/keys')
local lifecycle = require('includes/lifecycle')
local record = require('includes/record')
local reindex = require('includes/reindex')
local transaction = require('includes/transaction')

-- Far beyond any sequence that was lost, so that readers still see it grow and no late archiver supersedes it.
local SEQUENCE_GAP = 1000000000
local MAX_LISTED_LOSSES = 1000
local NOTES = {
  stuck = 'Restored from a copy that may be out of date. Check what has happened since, and then resume it',
  lost = 'Its record was lost with a restored backup of Postgres. Complete it manually, and then abort it',
}

local recovery = {}

-- No worker is invoked, since it would be refused. The sweeper invokes them once the repair has finished.
function recovery.run(body)
  local reply = call.runOnce(function()
    assert(call.getSetting('storeFault'), 'Another restore has finished meanwhile')
    return body()
  end, { allowsStoreFault = true })
  reply[4] = {}
  return reply
end

function recovery.isRecovered(tx)
  return tx.rebuiltAt == redis.call('HGET', keys.recovery, 'startedAt')
end

function recovery.recordLoss(txId)
  if redis.call('HINCRBY', keys.recovery, 'lost', 1) <= MAX_LISTED_LOSSES then
    redis.call('RPUSH', keys.recoveryLosses, txId)
  end
end

local function markStuck(tx, note)
  -- A step that slept on a switch can run again early. One that slept only until a time may rely on that time.
  if tx.status == 'sleeping' and not tx.retry_wakeSwitch then
    record.set(tx, 'notBefore', tx.retry_wakeTime)
  end
  if tx.status == 'running' then
    require('includes/lease').release(tx)
    -- The step may have been interrupted, which the next runner learns from this field.
    record.set(tx, 'crashes', '1')
  end
  lifecycle.removeFromWaitIndex(tx)
  ending.markStuck(tx, note)
end

-- `disposition` is 'finished', 'asleep', 'stuck', or 'lost': stuck, and an operator can only abort it.
function recovery.apply(tx, disposition)
  tx.sequenceOfUpdate = tx.sequenceOfUpdate + SEQUENCE_GAP
  record.set(tx, 'rebuiltAt', redis.call('HGET', keys.recovery, 'startedAt'))
  if NOTES[disposition] then
    record.set(tx, 'isLost', disposition == 'lost' and '1' or tx.isLost)
    markStuck(tx, NOTES[disposition])
    archiving.markLive(tx.id)
  end
  reindex(tx)
  transaction.save(tx)
  redis.call('HINCRBY', keys.recovery, disposition == 'lost' and 'stuck' or disposition, 1)
end

return recovery
