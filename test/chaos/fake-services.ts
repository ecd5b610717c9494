// The fake services, in a process of their own: clients, a provider with a ledger, and webhook receivers.
import { createHmac } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { readEngineOptions } from '../../shared/config/environment.ts'
import { Engine } from '../../shared/operations/engine.ts'
import { deliverEvent } from '../../shared/operations/events.ts'
import { createLog } from '../../shared/model/log.ts'
import { createOperations } from '../../shared/operations/api.ts'
import { startServer } from '../e2e/deployed/listen.ts'
import { checkOrders } from './checker.ts'
import { FlowWorkload } from './flow-workload.ts'
import { createOrder, expectsResult, type Order, receiverTypes, type Workload } from './orders.ts'

export interface Setup {
  seed: number
  perSecond: number
  workload: Workload
  url: string
  /** By owner. */
  keys: Record<string, string>
  providerPort: number
}

export type Progress = typeof progress

const [{ seed, perSecond, workload, url, keys, providerPort }] = (await once(process, 'message')) as [Setup]
const engine = new Engine(await readEngineOptions(process.env, { log: createLog('error') }))
const operations = createOperations(engine)
const orders: Order[] = []
const startPromises = new Map<Order, Promise<void>>()
const progress = {
  orderCount: 0,
  expectedResultCount: 0,
  maxDeliveredIndex: 0,
  started: 0,
  delivered: 0,
  pendingRequestCount: 0,
  unfinishedFlowCount: 0,
  httpRequestCount: 0,
  fullRejectionCount: 0,
}
const requestErrors: string[] = []
const maxConcurrentStarts = 300
const maxAttempts = 1000
let isStarting = true

/** Calls `send` after `afterMs`, and retries it while txyard is unavailable. */
async function sendWithRetries(afterMs: number, send: () => Promise<unknown>) {
  progress.pendingRequestCount++
  if (afterMs > 0) await sleep(afterMs)
  for (let attempt = 1; attempt <= maxAttempts; attempt++) {
    const error = await send().then(
      () => undefined,
      (thrown) => thrown,
    )
    if (error && error.code !== 'unavailable') requestErrors.push(`A request failed: ${error.message}`)
    if (error?.code !== 'unavailable') break
    await sleep(Math.min(attempt * 100, 1000))
  }
  progress.pendingRequestCount--
}

/** Each request in flight needs a process of its own, so only one of each kind at a time goes over HTTP. */
function createSerialSender(path: string) {
  let isBusy = false
  async function post(body: string, headers: Record<string, string>) {
    const response = await fetch(url + path, {
      method: 'POST',
      body,
      headers: { 'content-type': 'application/json', ...headers },
    })
    const responseBody = JSON.parse((await response.text()) || '{}')
    if (response.status === 503 && responseBody.detail.includes('full') && 'authorization' in headers)
      progress.fullRejectionCount++
    if (!response.ok)
      throw Object.assign(new Error(responseBody.detail), {
        code: response.status >= 500 ? 'unavailable' : responseBody.code,
      })
    progress.httpRequestCount++
    return responseBody
  }
  return (index: number, body: object, createHeaders: (text: string) => Record<string, string>) => {
    if (isBusy || index % 10 !== 0) return undefined
    isBusy = true
    const text = JSON.stringify(body)
    return post(text, createHeaders(text)).finally(() => (isBusy = false))
  }
}

const postStart = createSerialSender('/v1/transactions')
const postEvent = createSerialSender('/webhooks/provider')

async function startOrder(order: Order) {
  const { index, owner, externalId, type, poisonType, receiverType } = order
  const body = {
    transactionType: type,
    data: { order: index, poisonType, memo: order.isLarge ? 'x'.repeat(30_000) : '' },
    metadata: { externalId, ...(receiverType && { webhook: receiverUrls[receiverType] }) },
  }
  const summary = await (postStart(index, body, () => ({ authorization: `Bearer ${keys[owner]}` })) ??
    operations.start({ owner, ...body }))
  order.txIds.add(summary.metadata.txId)
}

async function cancelOrder(order: Order) {
  try {
    await operations.cancel([...order.txIds][0]!)
    order.isCancelAccepted = true
  } catch (error: any) {
    if (error.code !== 'wrong_status') throw error
  }
}

async function writeSwitch(order: Order) {
  await operations.setSwitch([...order.txIds][0]!, 'note', order.index)
  order.isSwitchAcknowledged = true
}

function recordResult(order: Order, { txId, status }) {
  if (order.results.size === 0) progress.delivered++
  order.results.add(`${txId} ${status}`)
}

async function pollResult(order: Order) {
  recordResult(order, (await operations.result([...order.txIds][0]!)).metadata)
}

/** Sends the cancel and the switch write of a write-only order while its runner commits. */
async function sendRacingWrites(order: Order) {
  // The charge can arrive before the response to the start.
  await startPromises.get(order)
  if (order.cancelAfterMs !== undefined) void sendWithRetries(order.cancelAfterMs, () => cancelOrder(order))
  if (order.switchAfterMs !== undefined) void sendWithRetries(order.switchAfterMs, () => writeSwitch(order))
}

async function placeOrder(order: Order) {
  if (expectsResult(order)) progress.expectedResultCount++
  await sendWithRetries(0, () => startOrder(order))
  progress.started++
  if (order.repeatAfterMs !== undefined) void sendWithRetries(order.repeatAfterMs, () => startOrder(order))
  if (order.isPolled) void sendWithRetries(0, () => pollResult(order))
  if (order.cancelAfterMs !== undefined && !order.isWriteOnly)
    void sendWithRetries(order.cancelAfterMs, () => cancelOrder(order))
}

async function sendEvent(order: Order, reference: string, value: string, version: number) {
  const event = { reference, switch: 'charge', value, version, eventId: `${reference} ${version}` }
  const sign = (text: string) => ({ 'x-signature': createHmac('sha256', 'chaos').update(text).digest('hex') })
  await (postEvent(order.index, event, sign) ?? deliverEvent(engine, 'provider', event))
  if (value !== 'pending') order.eventAcknowledgedAt ??= Date.now()
}

function sendChargeEvents(order: Order, id: string) {
  const sendFinalEvent = () => sendEvent(order, id, order.isDeclined ? 'declined' : 'paid', 2)
  void sendWithRetries(order.eventAfterMs, sendFinalEvent)
  if (!order.isEventRepeated) return
  void sendWithRetries(order.eventAfterMs + 50, sendFinalEvent)
  void sendWithRetries(order.index % 300, () => sendEvent(order, id, 'pending', 1))
}

const flows = new FlowWorkload(operations, sendWithRetries)

/** It moves money once for each idempotency key, and a key that has been voided stays void. */
const provider = createServer((request, response) => {
  const [, action, ...segments] = request.url!.split('/')
  if (action === 'flows') return void response.end(JSON.stringify(flows.handleReport(segments)))
  const [index, key, maybeRan] = segments
  const order = orders[Number(index)]!
  const entry = `${action} ${key}`
  if (maybeRan === 'false') order.firstCalls.push(entry)
  if (action === 'payout' && order.isAccountClosed) return void response.end('{}')
  if (action === 'charge' && !order.ledger.has(entry)) {
    if (order.isWriteOnly) void sendRacingWrites(order)
    else sendChargeEvents(order, `charge-${key}`)
  }
  order.ledger.add(entry)
  response.end(JSON.stringify({ id: `${action}-${key}` }))
})
await once(provider.listen(providerPort, '127.0.0.1'), 'listening')

async function receiveResult(kind: Order['receiverType'], request, response) {
  const { metadata }: any = await json(request)
  const order = orders[Number(metadata.externalId.slice('order-'.length))]!
  if (kind === 'hangs' && ++order.deliveryAttemptCount === 1) return
  if (kind === 'resets' && ++order.deliveryAttemptCount <= 2) return void request.socket.resetAndDestroy()
  recordResult(order, metadata)
  progress.maxDeliveredIndex = Math.max(progress.maxDeliveredIndex, order.index)
  if (kind !== 'endless') return void response.end()
  const writeTimer = setInterval(() => response.write('x'.repeat(1000)), 50)
  response.on('close', () => clearInterval(writeTimer))
}

const receiverUrls: Record<string, string> = {}
for (const kind of receiverTypes) {
  const server = createServer(
    (request, response) => void receiveResult(kind, request, response).catch(() => response.destroy()),
  )
  receiverUrls[kind] = (await startServer(server)).url
}

const startTime = Date.now()
setInterval(() => {
  const dueCount = ((Date.now() - startTime) / 1000) * perSecond
  // After an outage it catches up, at three times its rate.
  for (let budget = (3 * perSecond) / 20; isStarting && budget > 0 && orders.length < dueCount; budget--) {
    if (orders.length - progress.started >= maxConcurrentStarts) break
    const order = createOrder(seed, progress.orderCount++, workload)
    orders.push(order)
    startPromises.set(order, placeOrder(order))
  }
  progress.unfinishedFlowCount = flows.countUnfinished()
  process.send!({ progress })
}, 50)

process.on('disconnect', () => process.exit())
process.on('message', async (message: any) => {
  isStarting = false
  flows.stop()
  if (!message.checkOptions) return
  const result = await checkOrders(engine, orders, requestErrors, message.checkOptions)
  process.send!({ result: { ...result, flows: flows.check() } })
})
