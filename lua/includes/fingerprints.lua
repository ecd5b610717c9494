-- Five bytes for each externalId that has been used and each reference that has left Redis, so that only a likely
-- repeat queries Postgres. A digest is hex. Its first two digits pick a bucket and the next ten are stored there. A
-- full bucket splits in sixteen by the next digit, so a lookup reads a short string however many there are.
--
-- After Postgres was restored from a backup, 'lostFingerprints:' has the same buckets with those that have no row.
local keys = require('includes/keys')

local prefix = keys.fingerprints .. ':'

local FORMAT, FINGERPRINT_BYTES = '>I5', 5
local MAX_BUCKET_BYTES = 256 * FINGERPRINT_BYTES
-- The content of a bucket that has split.
local SPLIT = 'x'
local MIN_DEPTH, MAX_DEPTH = 2, 12

local fingerprints = {}
-- Buckets fill evenly, so a lookup mostly ends at the depth of the one before it.
local likelyDepth = MIN_DEPTH

local function toFingerprint(digest)
  return struct.pack(FORMAT, tonumber(string.sub(digest, MIN_DEPTH + 1, MAX_DEPTH), 16))
end

-- Returns the key of a digest's bucket, and its content. A bucket whose parent has not split does not exist.
local function findBucket(digest, firstDepth, keyPrefix)
  for depth = firstDepth, MAX_DEPTH do
    local key = keyPrefix .. string.sub(digest, 1, depth)
    local bucket = redis.call('GET', key)
    if not bucket and depth == firstDepth and firstDepth > MIN_DEPTH then
      return findBucket(digest, MIN_DEPTH, keyPrefix)
    elseif bucket ~= SPLIT then
      likelyDepth = depth
      return key, bucket
    end
  end
end

local function splitBucket(key, depth)
  local bucket, parts = redis.call('GET', key), {}
  for offset = 1, #bucket, FINGERPRINT_BYTES do
    local digit = math.floor(struct.unpack(FORMAT, bucket, offset) / 16 ^ (MAX_DEPTH - 1 - depth)) % 16
    parts[digit] = (parts[digit] or '') .. string.sub(bucket, offset, offset + FINGERPRINT_BYTES - 1)
  end
  for digit, part in pairs(parts) do
    redis.call('SET', string.format('%s%x', key, digit), part)
  end
  redis.call('SET', key, SPLIT)
end

-- Also returns the key of its bucket, and its fingerprint.
function fingerprints.mayContain(digest)
  local key, bucket = findBucket(digest, likelyDepth, prefix)
  local fingerprint = toFingerprint(digest)
  return bucket and string.find(bucket, fingerprint, 1, true) ~= nil, key, fingerprint
end

-- `key` and `fingerprint` are optional. They must come from `mayContain`, with nothing added since.
function fingerprints.add(digest, key, fingerprint)
  key = key or findBucket(digest, likelyDepth, prefix)
  if
    redis.call('APPEND', key, fingerprint or toFingerprint(digest)) > MAX_BUCKET_BYTES and #key - #prefix < MAX_DEPTH
  then
    splitBucket(key, #key - #prefix)
  end
end

local function findLost(digest)
  local key, bucket = findBucket(digest, MIN_DEPTH, keys.lostFingerprints .. ':')
  local fingerprint = toFingerprint(digest)
  for offset = 1, #(bucket or ''), FINGERPRINT_BYTES do
    if string.sub(bucket, offset, offset + FINGERPRINT_BYTES - 1) == fingerprint then
      return key, bucket, offset
    end
  end
end

function fingerprints.isLost(digest)
  return findLost(digest) ~= nil
end

function fingerprints.copyToLost(key)
  local lostKey = keys.lostFingerprints .. ':' .. string.sub(key, #prefix + 1)
  redis.call('COPY', key, lostKey, 'REPLACE')
end

function fingerprints.removeLost(digest)
  local key, bucket, offset = findLost(digest)
  if key then
    redis.call('SET', key, string.sub(bucket, 1, offset - 1) .. string.sub(bucket, offset + FINGERPRINT_BYTES))
    fingerprints.removeLost(digest)
  end
end

function fingerprints.countInBucket(key)
  return math.floor(redis.call('STRLEN', key) / FINGERPRINT_BYTES)
end

return fingerprints
