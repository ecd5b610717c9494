#!lua flags=no-writes
-- The first half of comparing the stores. Call it before reading Postgres.
--
-- Results  how many saves Postgres has confirmed, Redis's replication id
local call = require('includes/call')
local storeCheck = require('includes/store-check')

return call.runIdempotent(function()
  return { call.getSetting('confirmedSaves') or 0, storeCheck.readReplicationId() }
end)
