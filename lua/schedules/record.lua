#!lua flags=allow-oom
-- Records a schedule's progress. It is ignored if another sweeper has recorded further progress since the claim.
--
-- Item     name, the `handledTime` that it continues from, the new one, the latest txId or '', how many times it
--          skipped, the next time or '', and when it is next due. Without that, the sweeper keeps its claim.
-- Result   'ok' | 'stale'
local call = require('includes/call')
local keys = require('includes/keys')
local schedules = require('includes/schedules')

local function recordProgress()
  local name, previousTime, handledTime, txId, skippedCount, nextTime, dueTime = call.readArguments(7)
  local state = schedules.readState(name)
  if not state or state.handledTime ~= tonumber(previousTime) then
    return 'stale'
  end
  state.handledTime, state.skippedCount = tonumber(handledTime), state.skippedCount + skippedCount
  state.nextTime, state.hasEnded = tonumber(nextTime), nextTime == '' or nil
  state.lastTxId = txId ~= '' and txId or state.lastTxId
  schedules.writeState(name, state)
  if dueTime ~= '' then
    redis.call('SREM', keys.claimedSchedules, name)
    schedules.setDueTime(name, dueTime == 'never' and math.huge or tonumber(dueTime))
  end
  return 'ok'
end

return call.runOnce(call.forEachItem(recordProgress))
