-- The fields of a summary, as one string. An absent field is empty.
local record = require('includes/record')

local FIELDS = CONSTANTS.summaryFields

local summary = {}

-- `label` goes in front. Joining it on afterwards would copy a large output again.
function summary.pack(tx, label)
  local values = record.readValues(tx, FIELDS)
  values[0], values[1] = label, tx.id
  for index = 2, #FIELDS do
    values[index] = values[index] or ''
  end
  return table.concat(values, CONSTANTS.separator, label and 0 or 1)
end

return summary
