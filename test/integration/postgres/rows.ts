import { encodeArchiveRow, rowSeparator } from '../../../shared/model/archive-row.ts'

export const formatTxId = (index: number) => `tx-${String(index).padStart(8, '0')}`

/** The fields of a finished transaction. An undefined override removes its field. */
export function createRecord(index: number, overrides = {}) {
  const fields = {
    txId: formatTxId(index),
    sequenceOfUpdate: 1,
    owner: 'acme',
    transactionType: 'payment',
    status: 'success',
    completionTime: 1000,
    ...overrides,
  }
  return new Map(Object.entries(fields).flatMap(([name, value]) => (value === undefined ? [] : [[name, `${value}`]])))
}

export function saveRecords(archive, records, request = {}) {
  const rows = Buffer.from(records.map(encodeArchiveRow).join(rowSeparator))
  return archive.save({ shard: 0, saveNumber: 1, confirmedSaveCount: 0, rows, ...request })
}

export const unfiltered = { fromId: 'tx-', beforeId: 'tx-g', limit: 200 }
