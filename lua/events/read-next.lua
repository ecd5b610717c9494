#!lua flags=allow-oom
-- Removes an event from its reference's buffer, and reads the next one. An event that was applied is deleted; one with
-- a reason becomes unhandled.
--
-- Item     reference digest, id of the event to remove, reason, txId for that reason
-- Result   'none' | 'lookup' (Postgres may have the reference)
--          'found', txId, then the id and text of the oldest buffered event if there is one
local call = require('includes/call')
local events = require('includes/events')
local fingerprints = require('includes/fingerprints')
local keys = require('includes/keys')
local record = require('includes/record')

local function readNextEvent()
  local digest, removedId, reason, eventTxId = call.readArguments(4)
  local event = removedId ~= '' and record.load(removedId, { 'referenceDigest', 'webhookName' })
  if event and event.referenceDigest then
    local remove = reason == '' and events.delete or events.markUnhandled
    remove(event, reason, eventTxId)
  end
  local txId = redis.call('HGET', keys.references, digest)
  if not txId then
    return fingerprints.mayContain(digest) and 'lookup' or 'none'
  end
  local id = redis.call('LINDEX', events.getBufferKey(digest), 0)
  return id and call.join('found', txId, id, redis.call('HGET', call.prefix .. id, 'event')) or call.join('found', txId)
end

return call.runIdempotent(call.forEachItem(readNextEvent))
