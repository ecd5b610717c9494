#!lua flags=no-writes
-- Checks that the shard is installed as the caller expects, and reads the time.
--
-- Results  the installed step types; whether the stores have been compared since Redis last started or failed over
local call = require('includes/call')
local storeCheck = require('includes/store-check')

return call.runIdempotent(function()
  return { call.getSetting('stepTypes'), storeCheck.isVerified() and '1' or '' }
end)
