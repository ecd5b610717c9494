-- A lookup token is taken before Postgres is asked about something that Redis lacks, and is invalidated once Redis has
-- that thing again. A stale response from Postgres therefore cannot be acted on, however late it arrives.
local keys = require('includes/keys')

local TOKEN_TTL_MS = 60000

local tokens = {}

local function getKey(subject)
  return keys.lookupToken .. ':' .. subject
end

function tokens.take(subject, random)
  return redis.call('SET', getKey(subject), random, 'NX', 'GET', 'PX', TOKEN_TTL_MS) or random
end

function tokens.isValid(subject, token)
  return token ~= '' and redis.call('GET', getKey(subject)) == token
end

function tokens.invalidate(subject)
  redis.call('DEL', getKey(subject))
end

return tokens
