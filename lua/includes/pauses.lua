-- What operators have paused. The meta hash's field `pauses` has each target between bars, as 'transactionType <name>'
-- or 'resource <name>'. Runners get it with every reply, and send a paused transaction to wait on 'pause=<target>'.
local call = require('includes/call')

local pauses = {}

function pauses.isPaused(target)
  return call.pauses and string.find(call.pauses, '|' .. target .. '|', 1, true)
end

function pauses.setPaused(target, isPaused)
  local first = pauses.isPaused(target)
  if first then
    local last = first + #target + 1
    call.pauses = string.sub(call.pauses, 1, first) .. string.sub(call.pauses, last + 1)
  end
  call.pauses = (call.pauses or '|') .. (isPaused and target .. '|' or '')
  if call.pauses == '|' then
    redis.call('HDEL', call.meta, 'pauses')
  else
    redis.call('HSET', call.meta, 'pauses', call.pauses)
  end
end

return pauses
