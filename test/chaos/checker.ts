// Compares the clients' responses, the provider's ledger and both stores. It reads the archive with its own SQL, and
// uses none of the engine's counters.
import pMap from 'p-map'
import pg from 'pg'
import { getSummaryValue } from '../../shared/model/summary.ts'
import type { Engine } from '../../shared/operations/engine.ts'
import { getSwitch } from '../../shared/operations/switches.ts'
import { inspectStores } from '../../shared/recovery/invariants.ts'
import { readLiveSummary } from '../../shared/redis/scripts/transactions.ts'
import { expectsResult, type Order } from './orders.ts'

export interface CheckOptions {
  database: pg.ClientConfig
  /** The start and end time of each outage of a store. */
  outages: [number, number][]
}

interface Row {
  tx_id: string
  external_id: string
  status: string
  webhook_status: string
  completion_time: string | null
}

async function readRowsByExternalId(database: pg.ClientConfig) {
  const client = new pg.Client(database)
  await client.connect()
  const text = 'SELECT tx_id, external_id, status, webhook_status, completion_time FROM txyard.transactions_v2'
  const { rows } = await client.query<Row>(text).finally(() => client.end())
  return Map.groupBy(rows, (row) => row.external_id)
}

function countEntries(order: Order, ...actions: string[]) {
  return [...order.ledger].filter((entry) => actions.includes(entry.split(' ')[0]!)).length
}

function isDoubled(order: Order, rows: Row[]) {
  const txIds = new Set([...order.txIds, ...rows.map((row) => row.tx_id)])
  const movementCounts = [countEntries(order, 'charge'), countEntries(order, 'payout', 'refund', 'void')]
  const hasTwoFirstCalls = new Set(order.firstCalls).size < order.firstCalls.length
  return Math.max(txIds.size, order.results.size, ...movementCounts) > 1 || hasTwoFirstCalls
}

/** A cancel whose response was lost may have been accepted. */
function hasExpectedOutcome(order: Order, status: string) {
  const hasPayoutStep = order.type !== 'purchase'
  // An unhandled rejection is only logged, so its step succeeds.
  const hasFatalPoison = order.poisonType !== undefined && order.poisonType !== 'rejection'
  const shouldFail = order.isDeclined || (order.isAccountClosed && hasPayoutStep) || hasFatalPoison
  const isStatusExpected =
    status === 'cancelled'
      ? order.cancelAfterMs !== undefined
      : !order.isCancelAccepted && status === (shouldFail ? 'failed' : 'success')
  const isReturned = countEntries(order, 'refund', 'void') > 0
  const keepsCharge = countEntries(order, 'charge') > 0 && !order.isDeclined && !isReturned
  const isPaidOut = countEntries(order, 'payout') > 0
  const isSuccess = status === 'success'
  return isStatusExpected && keepsCharge === isSuccess && isPaidOut === (isSuccess && hasPayoutStep)
}

function isDelivered(order: Order, row: Row) {
  if (!expectsResult(order)) return true
  return order.results.has(`${row.tx_id} ${row.status}`) && (order.isWriteOnly || row.webhook_status === 'delivered')
}

function measureUptime(outages: CheckOptions['outages'], startTime: number, endTime: number) {
  const overlaps = outages.map(([downAt, upAt]) => Math.max(Math.min(upAt, endTime) - Math.max(downAt, startTime), 0))
  return overlaps.reduce((uptimeMs, overlapMs) => uptimeMs - overlapMs, endTime - startTime)
}

export async function checkOrders(engine: Engine, orders: Order[], requestErrors: string[], options: CheckOptions) {
  const rowsByExternalId = await readRowsByExternalId(options.database)
  const violations = {
    lost: [] as string[],
    doubled: [] as string[],
    neverWoken: [] as string[],
    undelivered: [] as string[],
  }
  const statusCounts: Record<string, number> = {}
  const recoveryTimes: number[] = []
  for (const order of orders) {
    const rows = rowsByExternalId.get(order.externalId) ?? []
    const row = rows.find(({ tx_id: txId }) => order.txIds.has(txId))
    const addViolation = (kind: keyof typeof violations, status = row?.status) =>
      violations[kind].push(
        JSON.stringify({ status, ...order }, (_, value) => (value instanceof Set ? [...value] : value)),
      )
    if (isDoubled(order, rows)) addViolation('doubled')
    if (!row?.completion_time) {
      const [txId] = order.txIds
      const liveSummary = txId && (await readLiveSummary(engine.store, txId))
      const status = liveSummary ? getSummaryValue(liveSummary, 'status') : 'missing'
      addViolation(order.eventAcknowledgedAt && ['sleeping', 'queued'].includes(status) ? 'neverWoken' : 'lost', status)
      continue
    }
    statusCounts[row.status] = (statusCounts[row.status] ?? 0) + 1
    if (!hasExpectedOutcome(order, row.status)) addViolation('lost')
    if (!isDelivered(order, row)) addViolation('undelivered')
    if (order.eventAcknowledgedAt && ['direct', 'partner'].includes(order.type)) {
      recoveryTimes.push(measureUptime(options.outages, order.eventAcknowledgedAt, Number(row.completion_time)))
    }
  }
  recoveryTimes.sort((a, b) => a - b)
  const { faults, inRedis } = await inspectStores(engine, { isQuiet: true })
  const leaks = inRedis > 0 ? [`${inRedis} transactions are still in Redis`] : []

  // Reading a switch restores its transaction to Redis, so this follows the inspection.
  const switchOrders = orders.filter((order) => order.isSwitchAcknowledged)
  async function checkSwitch({ txIds, index }: Order) {
    const [txId] = txIds
    const value = await getSwitch(engine, txId!, 'note', {}).catch((error) => error.message)
    if (value !== index) violations.lost.push(`The switch "note" of ${txId} is ${JSON.stringify(value)}, not ${index}`)
  }
  await pMap(switchOrders, checkSwitch, { concurrency: 32 })
  const writeOnlyOrders = orders.filter((order) => order.isWriteOnly)
  return {
    transactionCount: orders.length,
    faultyReceiverCount: orders.filter(({ receiverType }) => receiverType && receiverType !== 'plain').length,
    statusCounts,
    writeOnlyCounts: {
      transactions: writeOnlyOrders.length,
      cancels: writeOnlyOrders.filter((order) => order.cancelAfterMs !== undefined).length,
      acceptedCancels: writeOnlyOrders.filter((order) => order.isCancelAccepted).length,
      switchWrites: switchOrders.length,
    },
    violations,
    errors: [...faults, ...leaks, ...requestErrors.slice(0, 20)],
    medianRecoveryMs: recoveryTimes[recoveryTimes.length >> 1] ?? 0,
    maxRecoveryMs: recoveryTimes.at(-1) ?? 0,
  }
}
