import { testApp, type TestApp } from 'txyard/testing'
import { afterEach, beforeEach, expect, test } from 'vitest'
import app, { owner } from './app.ts'
import { declinedCard, ledger, soldOutSku, stolenCard } from './fake-provider.ts'
import type { Order } from './order.ts'

const orderId = 'O-1'
const order: Order = { orderId, sellerId: 'S-1', sku: 'lamp', parcelCount: 1, card: 'tok_ok', amount: 4200 }
let engine: TestApp<typeof app>

beforeEach(async () => {
  ledger.clear()
  engine = await testApp(app)
})
afterEach(() => engine.close())

const listLedgerKinds = () => Array.from(ledger.values(), ({ kind }) => kind)

async function startOrder(overrides: Partial<Order> = {}) {
  const data = { ...order, ...overrides }
  const summary = await engine.start({ owner, transactionType: 'order', data, metadata: { externalId: orderId } })
  await engine.idle()
  return summary
}

async function postWebhook(name: string, body: object) {
  expect((await engine.webhook(name, { body, verify: false })).status).toBe(200)
}

function postShipment(parcelId: string, status = 'delivered') {
  return postWebhook('carrier', { id: `${parcelId}/${status}`, orderId, parcelId, status })
}

async function postDispute() {
  await postWebhook('disputes', { disputeId: 'D-1', orderId })
  return (await engine.find(owner, 'dispute:D-1'))!
}

test('the seller is paid after the last of 20 parcels, whose events arrive concurrently and repeated', async () => {
  const summary = await startOrder({ parcelCount: 20 })
  const parcelIds = Array.from({ length: 19 }, (_, index) => `P-${index}`)
  await Promise.all(parcelIds.flatMap((id) => [postShipment(id), postShipment(id), postShipment(id, 'in-transit')]))
  await engine.idle()
  expect(listLedgerKinds()).toEqual(['reservation', 'charge'])

  await postShipment('P-last')
  expect((await engine.result(summary)).metadata.status).toBe('success')
  expect(listLedgerKinds()).toEqual(['reservation', 'charge', 'transfer'])
})

test.each([
  [{ card: stolenCard }, 'The risk score is 99'],
  [{ sku: soldOutSku }, 'out of stock'],
  [{ card: declinedCard }, 'The card was declined'],
])('an order with %o fails, and leaves no reservation or charge', async (overrides, note) => {
  const { metadata } = await engine.result(await startOrder(overrides))
  expect(metadata).toMatchObject({ status: 'failed', completionNote: expect.stringContaining(note) })
  expect(listLedgerKinds()).toEqual([])
})

test('an order with no delivery in 30 days is rolled back', async () => {
  const summary = await startOrder()
  await engine.advance('30d')
  expect((await engine.result(summary)).metadata.status).toBe('failed')
  expect(listLedgerKinds()).toEqual([])
})

test('a partial delivery is stuck after 30 days, and resumes after the last parcel', async () => {
  const summary = await startOrder({ parcelCount: 2 })
  await postShipment('P-1')
  await engine.advance('30d')
  expect((await engine.result(summary)).metadata.status).toBe('stuck')

  await postShipment('P-2')
  await engine.resume(summary.metadata.txId)
  await engine.idle()
  expect(listLedgerKinds()).toEqual(['reservation', 'charge', 'transfer'])
})

test('a chargeback after 90 days debits the seller once, though its webhook is repeated', async () => {
  await startOrder()
  await postShipment('P-1')
  await engine.advance('90d')
  const txId = await postDispute()
  expect(await postDispute()).toBe(txId)

  expect((await engine.result(txId)).data).toEqual({ recoveredAmount: 4200 })
  expect(listLedgerKinds()).toEqual(['reservation', 'charge', 'transfer', 'reversal'])
})

test('a chargeback before the delivery waits for the order', async () => {
  await startOrder()
  const txId = await postDispute()
  await engine.idle()
  expect((await engine.status(txId)).metadata.status).toBe('queued')

  await postShipment('P-1')
  expect((await engine.result(txId)).data).toEqual({ recoveredAmount: 4200 })
})

test.each(['carrier', 'disputes'])('the webhook %s refuses an unsigned request', async (name) => {
  expect((await engine.webhook(name, { body: { orderId } })).status).toBe(401)
})
