#!lua
-- Indexes this shard's externalIds and references from a page of archive rows.
--
-- Args     the page's last txId; a list of digests that have a row; a list of reference digest and the unfinished
--          transaction that has it; a list of counter and amount, which a shard that was empty adds once
local call = require('includes/call')
local counters = require('includes/counters')
local fingerprints = require('includes/fingerprints')
local keys = require('includes/keys')
local recovery = require('includes/recovery')
local writes = require('includes/writes')

local function indexRows()
  local lastId = call.readArguments(1)
  local digests, references, amounts = call.readList(), call.readList(), call.readList()
  local doneId, wasEmpty = unpack(redis.call('HMGET', keys.recovery, 'rowsDone', 'wasEmpty'))
  local isPostgresOlder = call.getSetting('storeFault') == 'postgresOlder'
  for _, digest in ipairs(digests) do
    if isPostgresOlder then
      fingerprints.removeLost(digest)
    elseif not fingerprints.mayContain(digest) then
      fingerprints.add(digest)
    end
  end
  if not isPostgresOlder then
    writes.runChunked('HSET', keys.references, references)
  end
  if lastId > (doneId or '') then
    redis.call('HSET', keys.recovery, 'rowsDone', lastId)
    for index = 1, wasEmpty and #amounts or 0, 2 do
      counters.add(amounts[index], amounts[index + 1])
      redis.call('HINCRBY', keys.recovery, 'archive', string.find(amounts[index], ' ') and 0 or amounts[index + 1])
    end
  end
  return {}
end

return recovery.run(indexRows)
