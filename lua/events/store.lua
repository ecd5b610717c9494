#!lua
-- Stores a provider event that has no transaction. With a reference digest it is buffered for bufferMs, after earlier
-- events for that reference. Without one it is unhandled at once, as 'notFound'.
--
-- Item     id, webhook, event, reference digest, bufferMs
-- Result   'stored', the reference's transaction if it has one by now | 'bufferFull'
local call = require('includes/call')
local events = require('includes/events')
local keys = require('includes/keys')

local function storeEvent()
  local id, webhook, text, digest, bufferMs = call.readArguments(5)
  if not events.hasCapacity(webhook, #text) then
    return 'bufferFull'
  elseif digest == '' then
    events.storeUnhandled(id, webhook, text, 'notFound')
    return call.join('stored', '')
  end
  events.buffer(id, webhook, text, digest, call.now + bufferMs)
  return call.join('stored', redis.call('HGET', keys.references, digest) or '')
end

return call.runOnce(call.forEachItem(storeEvent))
