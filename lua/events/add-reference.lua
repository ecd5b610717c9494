#!lua flags=allow-oom
-- Points a reference at a transaction, on the shard that the reference hashes to.
--
-- Item     digest, txId, the finished transaction from which it may be taken
-- Result   'ok', whether events are buffered for it | 'taken', txId
local call = require('includes/call')
local events = require('includes/events')
local keys = require('includes/keys')

local function addReference()
  local digest, txId, finishedId = call.readArguments(3)
  local holderId = redis.call('HGET', keys.references, digest)
  if holderId and holderId ~= txId and holderId ~= finishedId then
    return call.join('taken', holderId)
  end
  redis.call('HSET', keys.references, digest, txId)
  return call.join('ok', redis.call('EXISTS', events.getBufferKey(digest)) == 1 and '1' or '')
end

return call.runOnce(call.forEachItem(addReference))
