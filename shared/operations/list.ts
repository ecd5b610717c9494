import { TxyardError } from '../model/errors.ts'
import type { Fields } from '../model/fields.ts'
import { formatValue } from '../model/format-value.ts'
import { getTxIdBound, isTxId } from '../model/ids.ts'
import type { ListFilter } from '../model/requests.ts'
import { buildSummary, isOffloaded, mergeArchivedValues, type SummaryValues } from '../model/summary.ts'
import type { Summary, TransactionPage } from '../model/views.ts'
import type { SummaryPage } from '../postgres/archive.ts'
import { listLive, readFields, readLiveSummary } from '../redis/scripts/transactions.ts'
import type { Engine } from './engine.ts'
import { findReference } from './read.ts'

/** With the last summary that passes it, a page stays under Lambda's 6 MB. */
const maxPageBytes = 768 * 1024
const concurrentReads = 16
/** After this a page is returned with what it has, and a cursor. */
const searchTimeoutMs = 5000

interface Range {
  fromId: string
  beforeId: string
}

/** Candidates from one source, complete from `downTo` up. Without `downTo` the source has no more. */
interface Candidates {
  txIds: string[]
  downTo: string | undefined
}

function getExpectedFields({ owner, status, transactionType, parent, webhookStatus, externalId }: ListFilter): Fields {
  const expected = Object.entries({ externalId, parent, webhook_status: webhookStatus, status, owner, transactionType })
  return new Map(expected.filter((entry): entry is [string, string] => entry[1] !== undefined))
}

/** Searches one shard until it has enough for a page, or until `deadline`. */
async function searchShard(
  engine: Engine,
  shard: number,
  filter: ListFilter,
  range: Range,
  deadline: number,
): Promise<Candidates> {
  const search = {
    index: filter.status === 'stuck' ? 'stuck' : 'live',
    expectedFields: getExpectedFields(filter),
    ...range,
  } as const
  const txIds: string[] = []
  for (let { beforeId } = range; ;) {
    const found = await listLive(engine.store, shard, { ...search, beforeId, limit: filter.limit - txIds.length })
    txIds.push(...found.txIds)
    if (!found.downTo || txIds.length >= filter.limit || Date.now() > deadline) return { txIds, downTo: found.downTo }
    beforeId = found.downTo
  }
}

/** Redis indexes every queued, running and stuck transaction, but an offloaded one lacks the fields of some filters. */
async function searchArchive(engine: Engine, filter: ListFilter, range: Range): Promise<SummaryPage> {
  const { status, parent, externalId, webhookStatus } = filter
  const usesOffloadedFields = (parent ?? externalId ?? webhookStatus) !== undefined
  const isLiveOnly = status === 'running' || ((status === 'queued' || status === 'stuck') && !usesOffloadedFields)
  if (isLiveOnly) return { summaries: new Map(), hasMore: false }
  // The row of a transaction that was woken while offloaded has an older status.
  const rowStatus = status === 'queued' || status === 'stuck' ? undefined : status
  return (await engine.archive()).listSummaries({ ...filter, ...range, status: rowStatus }, maxPageBytes)
}

/** The summary as it is now, since the archive's copy may be out of date. Undefined if its webhook no longer matches. */
async function readCurrentValues(
  engine: Engine,
  txId: string,
  { webhookStatus }: ListFilter,
  archived: SummaryValues | undefined,
): Promise<SummaryValues | undefined> {
  const live = await readLiveSummary(engine.store, txId)
  if (live && webhookStatus !== undefined) {
    const current = (await readFields(engine.store, txId, ['webhook_status']))?.fields.get('webhook_status')
    if (current ? current !== webhookStatus : !isOffloaded(live)) return undefined
  }
  if (live && !isOffloaded(live)) return live
  const stored = archived ?? (await (await engine.archive()).readSummaries([txId])).get(txId)
  return live && stored ? mergeArchivedValues(live, stored) : stored
}

function matchesFilter({ metadata }: Summary, filter: ListFilter): boolean {
  return (['owner', 'status', 'transactionType', 'externalId'] as const).every(
    (name) => filter[name] === undefined || filter[name] === metadata[name],
  )
}

async function getRange(engine: Engine, { from, to, cursor, parent, reference }: ListFilter): Promise<Range> {
  if (cursor !== undefined && !isTxId(cursor)) {
    throw new TxyardError(
      'invalid_request',
      `cursor must be the cursor of the previous page, not ${formatValue(cursor)}`,
    )
  }
  if (parent !== undefined && !isTxId(parent)) {
    throw new TxyardError('invalid_request', `parent must be a txId, not ${formatValue(parent)}`)
  }
  const lowerBounds = [getTxIdBound(from ?? 0), parent?.slice(0, 14)]
  const upperBounds = [to === undefined ? 'tx-g' : getTxIdBound(to), cursor]
  if (reference !== undefined) {
    const txId = (await findReference(engine, reference)) ?? 'tx-'
    lowerBounds.push(txId)
    upperBounds.push(`${txId}0`)
  }
  const sortIds = (ids: (string | undefined)[]): string[] => ids.filter((id) => id !== undefined).toSorted()
  return { fromId: sortIds(lowerBounds).at(-1)!, beforeId: sortIds(upperBounds)[0]! }
}

/** Transactions in Redis and in the archive, newest first. */
export async function list(engine: Engine, filter: ListFilter): Promise<TransactionPage> {
  const deadline = Date.now() + searchTimeoutMs
  const range = await getRange(engine, filter)
  const transactions: Summary[] = []
  let byteCount = 0
  while (range.fromId < range.beforeId) {
    // Redis is read first, so that a transaction which moves to the archive meanwhile is seen twice and not missed.
    const sources = await Promise.all(
      engine.store.listShards().map((shard) => searchShard(engine, shard, filter, range, deadline)),
    )
    const { summaries: archived, hasMore } = await searchArchive(engine, filter, range)
    const archivedIds = [...archived.keys()]
    sources.push({ txIds: archivedIds, downTo: hasMore ? archivedIds.at(-1) : undefined })

    const floorId = sources
      .flatMap(({ downTo }) => downTo ?? [])
      .toSorted()
      .at(-1)
    const foundIds = new Set(sources.flatMap(({ txIds }) => txIds.filter((txId) => txId >= (floorId ?? ''))))
    const candidates = [...foundIds].toSorted().toReversed()
    for (let index = 0; index < candidates.length; index += concurrentReads) {
      const txIds = candidates.slice(index, index + concurrentReads)
      for (const values of await Promise.all(
        txIds.map((id) => readCurrentValues(engine, id, filter, archived.get(id))),
      )) {
        const summary = values && buildSummary(values)
        if (!summary || !matchesFilter(summary, filter)) continue
        const valueBytes = values.reduce((sum, value) => sum + Buffer.byteLength(value), 0)
        // A result of several MiB has a page to itself.
        if (transactions.length > 0 && valueBytes > 2 * maxPageBytes)
          return { transactions, cursor: transactions.at(-1)!.metadata.txId }
        transactions.push(summary)
        byteCount += valueBytes
        if (transactions.length === filter.limit || byteCount > maxPageBytes) {
          const isLast = floorId === undefined && summary.metadata.txId === candidates.at(-1)
          return { transactions, cursor: isLast ? null : summary.metadata.txId }
        }
      }
    }
    if (floorId === undefined) break
    if (Date.now() > deadline) return { transactions, cursor: floorId }
    range.beforeId = floorId
  }
  return { transactions, cursor: null }
}
