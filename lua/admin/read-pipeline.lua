#!lua flags=no-writes
-- Item     the name of a pipeline
-- Result   its installed JSON, or '' if it cannot be started
local call = require('includes/call')

return call.runIdempotent(call.forEachItem(function()
  return call.getSetting('pipeline:' .. call.readArguments(1)) or ''
end))
