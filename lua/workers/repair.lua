#!lua flags=allow-oom
-- Reindexes the transactions of a call that met a script error. One whose repair fails is tried again later.
local call = require('includes/call')
local deadlines = require('includes/deadlines')
local keys = require('includes/keys')
local reindex = require('includes/reindex')
local transaction = require('includes/transaction')
local writes = require('includes/writes')

local BATCH_SIZE = 50
local RETRY_MS = 10000

local function repairTransaction(txId)
  local tx = transaction.load(txId)
  if tx.status then
    reindex(tx)
    transaction.save(tx)
  else
    writes.defer('ZREM', keys.live, txId)
  end
end

local function repair()
  call.repairDelayMs = RETRY_MS
  for _, txId in ipairs(deadlines.takeDue(keys.repairs, BATCH_SIZE)) do
    call.isolate(repairTransaction, txId)
  end
  return {}
end

return call.runOnce(repair)
