-- `keys.live` is this shard's key of that name. docs/state.md lists every key.
local prefix = require('includes/call').prefix

return setmetatable({}, {
  __index = function(keys, name)
    keys[name] = prefix .. name
    return keys[name]
  end,
})
