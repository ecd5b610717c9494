import { type Fields, getReferences, packFields, separator } from './fields.ts'
import { getSummaryValues } from './summary.ts'

// Rows travel as text that Postgres splits. No field contains a control character, so nothing is escaped.
export const rowSeparator = '\x1e'
export const columnSeparator = '\x1d'

/** In characters. A record up to this length is read in place of its summary, which avoids storing its output twice. */
const maxShortRecordLength = 4096

/** The columns of the transactions table, in the order in which postgres/queries/save.sql reads them. Empty is null. */
export function encodeArchiveRow(fields: Fields): string {
  const record = packFields(fields)
  return [
    fields.get('txId'),
    fields.get('sequenceOfUpdate'),
    fields.get('completionTime'),
    fields.get('owner'),
    fields.get('externalId'),
    fields.get('transactionType'),
    fields.get('status'),
    fields.get('parent'),
    // Retention reaches a child through its parent, unless it finished after that.
    !fields.has('parent') || fields.has('orphan'),
    fields.get('webhook_status'),
    getReferences(fields).join(separator),
    record.length > maxShortRecordLength ? getSummaryValues(fields).join(separator) : '',
    record,
  ].join(columnSeparator)
}
