-- A hash as a table. A field is read on first use, so naming it in `load` only saves a command. An absent field is
-- false or nil. Changes are buffered until `write`. A journal is read like a hash, and converted by `write`.
local call = require('includes/call')
local journal = require('includes/journal')
local writes = require('includes/writes')

local record = {}

function record.write(self)
  if self.journalFields and journal.exists(self.key) then
    journal.convert(self.key, self.journalFields)
  end
  if self.deletions then
    writes.runChunked('HDEL', self.key, self.deletions)
  end
  writes.runChunked('HSET', self.key, self.updates)
  self.deletions, self.updates, self.journalFields = false, {}, false
end

local function hasUpdate(self, field)
  local updates = self.updates
  for index = 1, #updates, 2 do
    if updates[index] == field then
      return true
    end
  end
end

-- The stored value of a field in a journal is its last.
local function findInJournal(flat, field)
  for index = #flat - 1, 1, -2 do
    if flat[index] == field then
      return flat[index + 1]
    end
  end
  return false
end

-- The stored values of `fields`, without the buffered changes.
function record.readValues(self, fields)
  if not self.journalFields then
    return redis.call('HMGET', self.key, unpack(fields))
  end
  local values = {}
  for index = 1, #fields do
    values[index] = findInJournal(self.journalFields, fields[index])
  end
  return values
end

local lazyFields = {
  __index = function(self, field)
    if hasUpdate(self, field) then
      record.write(self)
    end
    local value = record.readValues(self, { field })[1]
    self[field] = value
    return value
  end,
}

-- A record that is not stored yet.
function record.create(id)
  return { id = id, key = call.prefix .. id, updates = {}, deletions = false, journalFields = false }
end

-- A stored record, of which no field has been read.
function record.open(id)
  local self = record.create(id)
  local packed = journal.read(self.key)
  self.journalFields = packed and journal.split(packed)
  return self
end

function record.load(id, fields)
  local self = record.open(id)
  local values = record.readValues(self, fields)
  for index = 1, #fields do
    self[fields[index]] = values[index]
  end
  return setmetatable(self, lazyFields)
end

-- Deletes a field that this script has not set, without reading whether it exists.
function record.deleteStored(self, field)
  local deletions = self.deletions or {}
  deletions[#deletions + 1], self.deletions, self[field] = field, deletions, false
end

-- Deletes a field without reading whether it exists.
function record.delete(self, field)
  if hasUpdate(self, field) then
    record.write(self)
  end
  record.deleteStored(self, field)
end

function record.clear(self, field)
  if self[field] then
    record.delete(self, field)
  end
end

-- Sets a field that has not been read, and that the script does not need again.
function record.put(self, field, value)
  local updates = self.updates
  local length = #updates
  updates[length + 1], updates[length + 2] = field, value
end

-- A value of false or nil clears the field.
function record.set(self, field, value)
  if not value then
    return record.clear(self, field)
  end
  self[field] = value
  record.put(self, field, value)
end

-- Puts the fields of `packed`, which has a journal's format.
function record.putPacked(self, packed)
  local updates = self.updates
  for _, value in ipairs(journal.split(packed)) do
    updates[#updates + 1] = value
  end
end

-- The names and values of those `fields` that exist.
function record.readFields(self, fields)
  local values, flat = record.readValues(self, fields), {}
  for index, value in ipairs(values) do
    if value then
      flat[#flat + 1] = fields[index]
      flat[#flat + 1] = value
    end
  end
  return flat
end

-- `label` and every name and value, as one string. Of a repeated name the last counts.
-- Lua hashes each copy of a long string, so only one is made.
function record.packAll(id, label)
  local key = call.prefix .. id
  local packed = journal.read(key)
  if packed then
    return label .. packed
  end
  local flat = redis.call('HGETALL', key)
  flat[0] = label
  return table.concat(flat, CONSTANTS.separator, 0)
end

return record
