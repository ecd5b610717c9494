-- What operators did to a transaction: its latest entries, as JSON in the field `history`.
local call = require('includes/call')
local record = require('includes/record')

local MAX_ENTRIES = 50

local history = {}

-- An empty `by` is the app's own code or a client, which adds no entry.
function history.add(tx, by, action, name)
  if by == '' then
    return
  end
  local entries = cjson.decode(tx.history or '[]')
  local last = entries[#entries]
  if last and last.action == action and last.by == by and last.name == name then
    last.count, last.time = last.count + 1, call.now
  else
    entries[#entries + 1] = { action = action, by = by, name = name, time = call.now, count = 1 }
  end
  if #entries > MAX_ENTRIES then
    table.remove(entries, 1)
  end
  record.set(tx, 'history', cjson.encode(entries))
end

return history
