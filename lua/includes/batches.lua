-- A batch of finished transactions whose archive rows their runner built. It is archived and evicted as a whole.
--   batchRows:<id>       the rows, as one string that no script reads
--   batchIndex:<id>      JSON: `txIds`, their externalId `digests` or false, and `bytesByOwner` as pairs
--   batchExcluded:<id>   set: members that have changed since, and so take the per-transaction path
local keys = require('includes/keys')

local batches = {}

function batches.getRowsKey(batchId)
  return keys.batchRows .. ':' .. batchId
end

function batches.getIndexKey(batchId)
  return keys.batchIndex .. ':' .. batchId
end

function batches.getExcludedKey(batchId)
  return keys.batchExcluded .. ':' .. batchId
end

-- Returns the txIds, the digests, the owners with their bytes, and the excluded txIds as a set.
function batches.readIndex(batchId)
  local index, isExcluded = cjson.decode(redis.call('GET', batches.getIndexKey(batchId))), {}
  for _, txId in ipairs(redis.call('SMEMBERS', batches.getExcludedKey(batchId))) do
    isExcluded[txId] = true
  end
  return index.txIds, index.digests, index.bytesByOwner, isExcluded
end

return batches
