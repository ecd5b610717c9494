#!lua flags=no-writes
-- Finds the transaction that has an externalId or a reference.
--
-- Item     'externalIds' or 'references', digest
-- Result   'found', txId | 'lookup' (Postgres may have it) | 'none'
local call = require('includes/call')
local fingerprints = require('includes/fingerprints')
local keys = require('includes/keys')

local function find()
  local index, digest = call.readArguments(2)
  local txId = redis.call('HGET', keys[index], digest)
  return txId and call.join('found', txId) or fingerprints.mayContain(digest) and 'lookup' or 'none'
end

return call.runIdempotent(call.forEachItem(find), { allowsStoreFault = true })
