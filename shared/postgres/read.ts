import { readStoredRecord } from '../migrations/format-1/postgres.ts'
import { storeFormat } from '../model/constants.ts'
import { type Fields, separator, unpackFields } from '../model/fields.ts'
import { getSummaryValues, type SummaryValues } from '../model/summary.ts'
import { statuses } from '../model/views.ts'
import type { ArchiveFilter, SummaryPage } from './archive.ts'
import type { Database } from './database.ts'

interface TextRow {
  tx_id: string
  format: number
  /** False if the text is the record, which replaces the summary of a short one. */
  has_summary: boolean
  /** Null once the rows before it have reached the byte limit. */
  text: string | null
}

const selectIds = 'SELECT * FROM unnest($1::text[]) WITH ORDINALITY AS ids (tx_id, position)'

/** Selects `text` for the rows of `selection (tx_id, position)`. A length needs no read of a long value, so cut rows are cheap. */
function buildTextQuery(text: string, selection: string, maxBytes: string): string {
  return `
    SELECT tx_id, format, summary IS NOT NULL AS has_summary,
      CASE WHEN coalesce(sum(octet_length(${text})) OVER earlier < ${maxBytes}::bigint, true) THEN ${text} END AS text
    FROM (${selection}) selection JOIN {transactions} USING (tx_id)
    WINDOW earlier AS (ORDER BY position ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
    ORDER BY position`
}

function toWholeBytes(bytes: number): number {
  return Math.ceil(Math.min(bytes, Number.MAX_SAFE_INTEGER))
}

function decodeRecord({ format, text, has_summary: hasSummary }: TextRow): Fields {
  return format === storeFormat ? unpackFields(text!) : readStoredRecord(text!, hasSummary)
}

function decodeSummaries(rows: readonly TextRow[]): Map<string, SummaryValues> {
  const decode = (row: TextRow): SummaryValues =>
    row.has_summary ? row.text!.split(separator) : getSummaryValues(decodeRecord(row))
  return new Map(rows.filter(({ text }) => text !== null).map((row) => [row.tx_id, decode(row)]))
}

async function readTexts(
  database: Database,
  text: string,
  txIds: readonly string[],
  maxBytes: number,
): Promise<TextRow[]> {
  if (txIds.length === 0) return []
  const values = [[...new Set(txIds)], toWholeBytes(maxBytes)]
  return (await database.query<TextRow>(buildTextQuery(text, selectIds, '$2'), values)).rows
}

export async function readRecords(database: Database, txIds: readonly string[], maxBytes: number): Promise<Fields[]> {
  return (await readTexts(database, 'record', txIds, maxBytes)).filter(({ text }) => text !== null).map(decodeRecord)
}

export async function readSummaries(database: Database, txIds: readonly string[]): Promise<Map<string, SummaryValues>> {
  return decodeSummaries(await readTexts(database, 'coalesce(summary, record)', txIds, Infinity))
}

export async function listSummaries(database: Database, filter: ArchiveFilter, maxBytes: number): Promise<SummaryPage> {
  const values: unknown[] = []
  const bind = (value: unknown): string => `$${values.push(value)}`
  const equals = (column: string, value: string | undefined): string =>
    value === undefined ? '' : ` AND ${column} = ${bind(value)}`

  const ofOwner = equals('owner', filter.owner)
  const inRange = `tx_id ~>=~ ${bind(filter.fromId)} AND tx_id ~<~ ${bind(filter.beforeId)}${ofOwner}`
  const newest = `ORDER BY tx_id USING ~>~ LIMIT ${bind(filter.limit + 1)}`
  const selective =
    equals('external_id', filter.externalId) +
    equals('parent', filter.parent) +
    equals('webhook_status', filter.webhookStatus)

  let page: string
  if (selective) {
    const rest = equals('transaction_type', filter.transactionType) + equals('status', filter.status)
    page = `SELECT tx_id FROM {transactions} WHERE ${inRange}${selective}${rest} ${newest}`
  } else {
    // Merges the newest of each type and status, so that two indexes serve every mix of owner, type and status.
    const selectNextType = (previous: string): string =>
      `(SELECT min(transaction_type) FROM {transactions} WHERE transaction_type > ${previous}${ofOwner})`
    const types =
      filter.transactionType === undefined
        ? `SELECT ${selectNextType("''")} UNION ALL SELECT ${selectNextType('name')} FROM types WHERE name IS NOT NULL`
        : `SELECT ${bind(filter.transactionType)}::text`
    page = `
      WITH RECURSIVE types (name) AS (${types})
      SELECT tx_id FROM types, unnest(${bind(filter.status ? [filter.status] : statuses)}::text[]) AS expected_status,
      LATERAL (SELECT tx_id FROM {transactions} WHERE transaction_type = name AND status = expected_status AND ${inRange} ${newest}) each
      ${newest}`
  }

  const selection = `SELECT tx_id, row_number() OVER (ORDER BY tx_id DESC) AS position FROM (${page}) page`
  const query = buildTextQuery('coalesce(summary, record)', selection, bind(toWholeBytes(maxBytes)))
  const { rows } = await database.query<TextRow>(query, values)
  const summaries = decodeSummaries(rows.slice(0, filter.limit))
  return { summaries, hasMore: summaries.size < rows.length }
}
