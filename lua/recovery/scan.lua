#!lua flags=allow-oom
-- Examines one page of a shard's keys. It also runs on the healthy shards, which shared permits with the others.
--
-- Args     cursor, task:
--          'copyFingerprints'   Postgres is older: each fingerprint is lost, until a row or a hash is found for it
--          'resetPermits'       a shard's Redis is older: permit holders are confirmed, and waiters request again
--          'list'
-- Results  the next cursor ('0' at the end), how many lost fingerprints the page has, then its txIds
local call = require('includes/call')
local deadlines = require('includes/deadlines')
local fingerprints = require('includes/fingerprints')
local keys = require('includes/keys')
local permitMessages = require('includes/permit-messages')
local permits = require('includes/permits')
local transaction = require('includes/transaction')

local PAGE_SIZE = 200

-- A holder that is granted its permit again keeps it or releases it, whichever agrees with its transaction.
local function resetPermits(kind, name)
  if kind == 'permitHolders' then
    local key = string.sub(name, #kind + 2)
    for _, txId in ipairs(redis.call('SMEMBERS', call.prefix .. name)) do
      permitMessages.sendToTransaction('grant', key, txId)
    end
    deadlines.add(keys.permitTimers, key, call.now)
  elseif kind == 'tx' then
    local tx = transaction.load(name)
    permits.announceHeld(tx)
    if tx.permit then
      permits.request(tx, tx.permitKey)
      transaction.write(tx)
    end
  end
end

local function scan()
  local cursor, task = call.readArguments(2)
  local nextCursor, foundKeys = unpack(redis.call('SCAN', cursor, 'MATCH', call.prefix .. '*', 'COUNT', PAGE_SIZE))
  local results = { nextCursor, 0 }
  for _, key in ipairs(foundKeys) do
    local name = string.sub(key, #call.prefix + 1)
    local kind = string.match(name, '^%a+')
    results[#results + 1] = kind == 'tx' and name or nil
    if kind == 'lostFingerprints' then
      results[2] = results[2] + fingerprints.countInBucket(key)
    elseif task == 'copyFingerprints' and kind == 'fingerprints' then
      fingerprints.copyToLost(key)
    elseif task == 'resetPermits' then
      resetPermits(kind, name)
    end
  end
  return results
end

local reply = call.runOnce(scan, { allowsStoreFault = true })
reply[4] = call.getSetting('storeFault') and {} or reply[4]
return reply
