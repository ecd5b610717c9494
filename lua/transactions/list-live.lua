#!lua flags=no-writes
-- Searches the `live` or the `stuck` index, newest first.
--
-- Args     index, lowest txId, txId to stay below, limit, a list of field and expected value
-- Results  the last txId examined, or '' if there are no more; then the txIds that match
local call = require('includes/call')
local keys = require('includes/keys')
local record = require('includes/record')

local MAX_EXAMINED = 1000

local function listLive()
  local index, fromId, beforeId, limit = call.readArguments(4)
  local first, last = call.readRange()
  local count = first > last and tonumber(limit) or MAX_EXAMINED
  local txIds = redis.call('ZRANGE', keys[index], '(' .. beforeId, '[' .. fromId, 'BYLEX', 'REV', 'LIMIT', 0, count)
  local results = { #txIds == count and txIds[count] or '' }
  for _, txId in ipairs(txIds) do
    local matches, tx = true, first <= last and record.load(txId, { call.argv[first] })
    for position = first, last, 2 do
      matches = matches and tx[call.argv[position]] == call.argv[position + 1]
    end
    if matches then
      results[#results + 1] = txId
      if #results > tonumber(limit) then
        results[1] = txId
        break
      end
    end
  end
  return results
end

return call.runIdempotent(listLive)
