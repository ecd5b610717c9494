#!lua flags=allow-oom
-- Replaces the reference of a finished, archived transaction with its fingerprint.
--
-- Item     digest, txId
-- Result   'ok'
local call = require('includes/call')
local fingerprints = require('includes/fingerprints')
local keys = require('includes/keys')

local function releaseReference()
  local digest, txId = call.readArguments(2)
  if redis.call('HGET', keys.references, digest) == txId then
    fingerprints.add(digest)
    redis.call('HDEL', keys.references, digest)
  end
  return 'ok'
end

return call.runOnce(call.forEachItem(releaseReference))
