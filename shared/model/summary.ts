import { constants } from './constants.ts'
import { isFinal, type Status, type Summary } from './views.ts'
import { parseJson } from './json.ts'
import type { Fields } from './fields.ts'

const names = constants.summaryFields

/** The fields that a summary is made of. An absent one is empty. */
export type SummaryValues = readonly string[]

const indexByName = new Map(names.map((name, index) => [name, index]))

export function getSummaryValues(fields: Fields): SummaryValues {
  return names.map((name) => fields.get(name) ?? '')
}

export function getSummaryValue(values: SummaryValues, name: string): string {
  return values[indexByName.get(name)!]!
}

export function isOffloaded(values: SummaryValues): boolean {
  return getSummaryValue(values, 'evictedSequence') !== ''
}

/** An offloaded transaction's values, completed from the archive; or the archive's, if it has moved on since they were read. */
export function mergeArchivedValues(values: SummaryValues, archived: SummaryValues): SummaryValues {
  const getSequence = (each: SummaryValues): number => Number(getSummaryValue(each, 'sequenceOfUpdate'))
  if (getSequence(archived) > getSequence(values)) return archived
  return values.map((value, index) => value || archived[index]!)
}

let lastSecond = ''
let lastPrefix = ''

/** Formatting a date is slow, and times that are formatted together mostly share their second. */
export function formatIsoTime(milliseconds: string): string {
  const second = milliseconds.slice(0, -3)
  if (second !== lastSecond) {
    lastPrefix = new Date(Number(milliseconds)).toISOString().slice(0, -4)
    lastSecond = second
  }
  return `${lastPrefix}${milliseconds.slice(-3)}Z`
}

export function buildSummary(values: SummaryValues): Summary {
  const getText = (name: string): string => getSummaryValue(values, name)
  const getTime = (name: string): string | null => (getText(name) ? formatIsoTime(getText(name)) : null)
  const getJson = (name: string): unknown => (getText(name) ? parseJson(getText(name)) : null)
  const status = getText('status') as Status
  return {
    metadata: {
      owner: getText('owner'),
      txId: getText('txId'),
      externalId: getText('externalId') || null,
      transactionType: getText('transactionType'),
      status,
      sequenceOfUpdate: Number(getText('sequenceOfUpdate')),
      startTime: formatIsoTime(getText('startTime')),
      completionTime: getTime('completionTime'),
      completionNote: getJson('completionNote') as string | null,
      lastUpdated: formatIsoTime(getText('lastUpdated')),
      notifiedTime: getTime('notifiedTime'),
    },
    progressReport: getJson('progressReport'),
    data: isFinal(status) ? getJson('txOutput') : null,
  }
}
