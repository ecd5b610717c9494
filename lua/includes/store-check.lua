-- A Redis that has restarted or failed over may have lost writes. Until its counters have been compared with those in
-- Postgres (admin/verify-stores), it hands out no work and accepts no externalId, switch, event or action.
local call = require('includes/call')

local storeCheck = {}
local isVerified

-- It changes whenever another process, or the same one after being a replica, becomes the primary.
function storeCheck.readReplicationId()
  local info = redis.call('INFO', 'replication')
  local _, last = string.find(info, 'master_replid:', 1, true)
  return string.sub(info, last + 1, last + 40)
end

function storeCheck.isVerified()
  isVerified = isVerified or call.getSetting('verifiedReplicationId') == storeCheck.readReplicationId()
  return isVerified
end

return storeCheck
