import { testApp, type TestApp } from 'txyard/testing'
import { afterEach, beforeEach, expect, test, vi } from 'vitest'
import app from '../app.ts'
import {
  closedAccount,
  declinedCard,
  ledger,
  provider,
  type ProviderEvent,
  reviewThreshold,
  createSignedRequest,
  smsCode,
} from './fake-provider.ts'
import type { Order } from './order.ts'

const order: Order = {
  sender: { name: 'Sender', phone: '+15550100' },
  card: 'tok_ok',
  amount: 4200,
  bank: 'south',
  account: '12345',
}

const noPayments = { charge: 0, refund: 0, transfer: 0 }
const { createCharge, createSouthTransfer } = provider

let engine: TestApp<typeof app>
/** The provider's webhooks that no test has delivered yet. */
let outbox: ProviderEvent[]

beforeEach(async () => {
  vi.stubEnv('PROVIDER_SECRET', 'test secret')
  outbox = []
  ledger.clear()
  vi.spyOn(provider, 'sendWebhook').mockImplementation(async (event) => void outbox.push(event))
  vi.spyOn(provider, 'getStatus').mockResolvedValue('pending')
  vi.spyOn(provider, 'sendCode')
  vi.spyOn(provider, 'createCharge')
  vi.spyOn(provider, 'createRefund')
  vi.spyOn(provider, 'createNorthTransfer')
  vi.spyOn(provider, 'createSouthTransfer')
  engine = await testApp(app)
})

afterEach(async () => {
  await engine.close()
  vi.restoreAllMocks()
  vi.unstubAllEnvs()
})

async function deliverWebhook(event: ProviderEvent) {
  expect((await engine.webhook('provider', createSignedRequest(event))).status).toBe(200)
}

async function deliverWebhooks() {
  for (const event of outbox.splice(0)) await deliverWebhook(event)
}

/** Waits until the engine is idle, and returns the summary of `txId`. */
async function getIdleSummary(txId: string) {
  await engine.idle()
  const { metadata, progressReport, data } = await engine.status(txId)
  return { status: metadata.status, note: metadata.completionNote, progress: progressReport, data }
}

async function startRemittance(overrides: Partial<Order> = {}) {
  const { metadata } = await engine.start({
    owner: 'acme',
    transactionType: 'remittance',
    data: { ...order, ...overrides },
  })
  await engine.idle()
  return metadata.txId
}

async function startAndConfirm(overrides: Partial<Order> = {}) {
  const txId = await startRemittance(overrides)
  await engine.setSwitch(txId, 'otp', smsCode)
  await engine.idle()
  return txId
}

test('a review of three days, a code, a charge and a payout, each made once', async () => {
  const screenSender = vi.spyOn(provider, 'screenSender')
  const txId = await startRemittance({ amount: reviewThreshold })
  await engine.advance('3d')
  expect(await getIdleSummary(txId)).toMatchObject({ status: 'sleeping', progress: { stage: 'review' } })

  const [id = ''] = (await engine.state(txId)).references
  await deliverWebhook({ eventId: 'review-result', id, kind: 'review', status: 'succeeded', sequence: 1 })
  expect(await getIdleSummary(txId)).toMatchObject({ progress: { stage: 'otp', triesLeft: 3 } })
  await engine.setSwitch(txId, 'otp', '123456')
  expect(await getIdleSummary(txId)).toMatchObject({ progress: { stage: 'otp', triesLeft: 2 } })
  await engine.setSwitch(txId, 'otp', smsCode)
  expect(await getIdleSummary(txId)).toMatchObject({ progress: { stage: 'charge' } })

  expect(outbox.map(({ status }) => status)).toEqual(['succeeded', 'succeeded', 'pending'])
  await deliverWebhooks()
  expect(await getIdleSummary(txId)).toMatchObject({ status: 'sleeping', progress: { stage: 'payout' } })
  await deliverWebhooks()
  expect(await getIdleSummary(txId)).toMatchObject({ status: 'success', data: { amount: reviewThreshold } })
  expect(screenSender).toHaveBeenCalledOnce()
  expect(provider.sendCode).toHaveBeenCalledOnce()
  expect(provider.createCharge).toHaveBeenCalledOnce()
  expect(provider.createSouthTransfer).toHaveBeenCalledOnce()
  expect(ledger.getTotals()).toEqual({ charge: reviewThreshold, refund: 0, transfer: reviewThreshold })
})

test("webhooks that arrive before the provider's response are buffered", async () => {
  vi.mocked(provider.sendWebhook).mockImplementation(deliverWebhook)
  expect(await getIdleSummary(await startAndConfirm())).toMatchObject({ status: 'success' })
})

test('the provider is polled if no webhook arrives, and a cancel during the transfer is refused', async () => {
  const txId = await startAndConfirm({ bank: 'north' })
  vi.mocked(provider.getStatus).mockResolvedValueOnce('succeeded')
  await engine.advance('11m')
  expect(await getIdleSummary(txId)).toMatchObject({ status: 'sleeping', progress: { stage: 'payout' } })
  await expect(engine.cancel(txId)).rejects.toMatchObject({ code: 'wrong_status' })

  vi.mocked(provider.getStatus).mockResolvedValue('succeeded')
  await engine.advance('10m')
  expect(await getIdleSummary(txId)).toMatchObject({ status: 'success' })
  expect(provider.createNorthTransfer).toHaveBeenCalledOnce()
  expect(ledger.getTotals()).toEqual({ charge: 4200, refund: 0, transfer: 4200 })
})

test('a returned payout fails only after the refund has succeeded, and a cancel does not interrupt the refund', async () => {
  const txId = await startAndConfirm({ account: closedAccount })
  await deliverWebhooks()
  await engine.idle()
  await deliverWebhooks()
  expect(await getIdleSummary(txId)).toMatchObject({ status: 'sleeping', progress: { stage: 'refund' } })
  await expect(engine.cancel(txId)).rejects.toMatchObject({ code: 'wrong_status' })
  await engine.advance('2h')
  await deliverWebhooks()
  expect(await getIdleSummary(txId)).toMatchObject({ status: 'failed', note: 'The bank returned the transfer' })
  expect(provider.createRefund).toHaveBeenCalledOnce()
  expect(ledger.getTotals()).toEqual({ charge: 4200, refund: 4200, transfer: 0 })
})

test('a declined card is neither refunded nor paid out', async () => {
  const txId = await startAndConfirm({ card: declinedCard })
  await deliverWebhooks()
  expect(await getIdleSummary(txId)).toMatchObject({ status: 'failed', note: 'The card was declined' })
  expect(ledger.getTotals()).toEqual(noPayments)
})

test.for([
  { stage: 'review', amount: reviewThreshold },
  { stage: 'otp', amount: 4200 },
])('a cancel at the stage $stage moves no money', async ({ stage, amount }) => {
  const txId = await startRemittance({ amount })
  expect(await getIdleSummary(txId)).toMatchObject({ status: 'sleeping', progress: { stage } })
  await engine.cancel(txId)
  expect(await getIdleSummary(txId)).toMatchObject({ status: 'cancelled' })
  expect(ledger.getTotals()).toEqual(noPayments)
})

test('a cancel while the charge is pending voids it, and its late webhooks change nothing', async () => {
  const txId = await startAndConfirm()
  expect(await getIdleSummary(txId)).toMatchObject({ status: 'sleeping', progress: { stage: 'charge' } })
  expect(ledger.getTotals()).toEqual({ ...noPayments, charge: 4200 })
  await engine.cancel(txId)
  await engine.idle()
  await deliverWebhooks()
  expect(await getIdleSummary(txId)).toMatchObject({ status: 'cancelled' })
  expect(ledger.getTotals()).toEqual(noPayments)
})

test('a cancel voids a charge whose response was lost in every attempt', async () => {
  vi.mocked(provider.createCharge).mockImplementation(async (...args) => {
    await createCharge(...args)
    throw new Error('socket hang up')
  })
  const txId = await startAndConfirm()
  await engine.advance('5s')
  expect(vi.mocked(provider.createCharge).mock.calls.length).toBeGreaterThan(1)
  expect(ledger.getTotals()).toEqual({ ...noPayments, charge: 4200 })
  await engine.cancel(txId)
  expect(await getIdleSummary(txId)).toMatchObject({ status: 'cancelled' })
  expect(ledger.getTotals()).toEqual(noPayments)
})

test('a charge request that reaches the provider after the cancel is declined', async () => {
  vi.mocked(provider.createCharge).mockRejectedValue(new Error('request timed out'))
  const txId = await startAndConfirm()
  await engine.cancel(txId)
  expect(await getIdleSummary(txId)).toMatchObject({ status: 'cancelled' })
  await createCharge(...vi.mocked(provider.createCharge).mock.calls[0]!)
  expect(ledger.getTotals()).toEqual(noPayments)
})

test('a transfer whose response was lost is retried and paid once', async () => {
  vi.mocked(provider.sendWebhook).mockImplementation(deliverWebhook)
  vi.mocked(provider.createSouthTransfer).mockImplementationOnce(async (...args) => {
    await createSouthTransfer(...args)
    throw new Error('socket hang up')
  })
  const txId = await startAndConfirm()
  await engine.advance('5s')
  expect(await getIdleSummary(txId)).toMatchObject({ status: 'success' })
  expect(provider.createSouthTransfer).toHaveBeenCalledTimes(2)
  expect(ledger.getTotals()).toEqual({ charge: 4200, refund: 0, transfer: 4200 })
})

test('a cancel of a sleeping bulk payout is refused, and each item is paid once', async () => {
  const payouts = ['1', '2', '3'].map((account) => ({ amount: 100, bank: 'south' as const, account }))
  const { txId } = (await engine.start({ owner: 'acme', transactionType: 'bulk-payout', data: { payouts } })).metadata
  expect(await getIdleSummary(txId)).toMatchObject({ status: 'sleeping' })
  await expect(engine.cancel(txId)).rejects.toMatchObject({ code: 'wrong_status' })
  await deliverWebhooks()
  expect((await engine.result(txId)).data).toEqual({ paid: 3, failed: [] })
  expect(ledger.getTotals()).toEqual({ ...noPayments, transfer: 300 })
})

test('a cancel of a sleeping payment moves no money', async () => {
  const { txId } = (await engine.start({ owner: 'acme', transactionType: 'payment', data: { amount: 4200 } })).metadata
  expect(await getIdleSummary(txId)).toMatchObject({ status: 'sleeping' })
  await engine.cancel(txId)
  expect(await getIdleSummary(txId)).toMatchObject({ status: 'cancelled' })
  expect(ledger.getTotals()).toEqual(noPayments)
})

test('a code expires, three wrong codes fail, and an overdue review is stuck', async () => {
  const [expiredTxId, wrongCodeTxId, overdueTxId] = [
    await startRemittance(),
    await startRemittance(),
    await startRemittance({ amount: reviewThreshold }),
  ]
  for (const code of ['1', '2', '3']) {
    await engine.setSwitch(wrongCodeTxId, 'otp', code)
    await engine.idle()
  }
  await engine.advance('8d')
  expect(await getIdleSummary(expiredTxId)).toMatchObject({ status: 'failed', note: 'The code has expired' })
  expect(await getIdleSummary(wrongCodeTxId)).toMatchObject({ status: 'failed', note: 'Too many wrong codes' })
  expect(await getIdleSummary(overdueTxId)).toMatchObject({ status: 'stuck' })
  expect(provider.createCharge).not.toHaveBeenCalled()
})

test('a bulk payout continues after failed items, and lists them', async () => {
  vi.mocked(provider.sendWebhook).mockImplementation(deliverWebhook)
  vi.mocked(provider.getStatus).mockResolvedValue('succeeded')
  const payouts = Array.from({ length: 20 }, (_, index) => ({
    amount: 100,
    bank: index % 2 ? ('north' as const) : ('south' as const),
    account: index === 4 || index === 10 ? closedAccount : `account-${index}`,
  }))
  const { metadata } = await engine.start({ owner: 'acme', transactionType: 'bulk-payout', data: { payouts } })
  expect((await engine.result(metadata.txId)).data).toMatchObject({ paid: 18, failed: [{ index: 4 }, { index: 10 }] })
  expect(ledger.getTotals()).toEqual({ ...noPayments, transfer: 1800 })
})

test('an invalid order is refused, and so is every webhook when no secret is set', async () => {
  await expect(startRemittance({ amount: 42.5 })).rejects.toThrow('data.amount')
  vi.stubEnv('PROVIDER_SECRET', undefined)
  const event: ProviderEvent = { eventId: '1', id: 'charge_1', kind: 'charge', status: 'succeeded', sequence: 1 }
  expect((await engine.webhook('provider', createSignedRequest(event))).status).toBe(401)
})
