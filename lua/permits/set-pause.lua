#!lua flags=allow-oom
-- Pauses or unpauses a pipeline or a resource on this shard.
--
-- Args     'transactionType' or 'resource', its name, whether to pause
-- Results  'ok' | 'unknown'
local call = require('includes/call')
local pauses = require('includes/pauses')
local permitKeys = require('includes/permit-keys')

local function setPause()
  local kind, name, isPaused = call.readArguments(3)
  local target = kind .. ' ' .. name
  -- The rights of a pipeline outlive its removal, as its transactions may.
  if not (pauses.isPaused(target) or call.getSetting((kind == 'resource' and 'resource:' or 'rights:') .. name)) then
    return { 'unknown' }
  end
  pauses.setPaused(target, isPaused ~= '')
  permitKeys.grant('pause=' .. target)
  if kind == 'resource' then
    permitKeys.grant('resource=' .. name)
  end
  return { 'ok' }
end

return call.runOnce(setPause)
