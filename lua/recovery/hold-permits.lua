#!lua flags=allow-oom
-- Records the holders of those permit keys that live on this shard, before the repair ends and it grants again.
--
-- Args     a list of permit key, txId
local call = require('includes/call')
local permitKeys = require('includes/permit-keys')
local permitMessages = require('includes/permit-messages')
local recovery = require('includes/recovery')

local function holdPermits()
  local holds = call.readList()
  for index = 1, #holds, 2 do
    if permitMessages.getKeyShard(holds[index]) == call.shard then
      permitKeys.handlers.hold(holds[index], holds[index + 1])
    end
  end
  return {}
end

return recovery.run(holdPermits)
