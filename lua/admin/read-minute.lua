#!lua flags=no-writes
-- Item     minutes since the epoch
-- Result   names and values: '<pipeline> started', '<pipeline> <final status>', '<pipeline> elapsed' (milliseconds in
--          all) and '<pipeline> <n>' (how many took less than 2^n milliseconds, and no less than half that)
local call = require('includes/call')
local keys = require('includes/keys')

local function readMinute()
  return table.concat(redis.call('HGETALL', keys.minute .. ':' .. call.readArguments(1)), CONSTANTS.separator)
end

return call.runIdempotent(call.forEachItem(readMinute))
