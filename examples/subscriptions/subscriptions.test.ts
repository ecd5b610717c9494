import { testApp, type TestApp } from 'txyard/testing'
import { afterEach, beforeEach, expect, test, vi } from 'vitest'
import app from './app.ts'
import { customers, ledger, provider, reminders } from './fake-provider.ts'
import { cardUpdated } from './invoice.ts'

const owner = 'billing'
const charge = { customerId: 'c1', amount: 900 }
const { createCharge } = provider
let engine: TestApp<typeof app>

beforeEach(async () => {
  for (const table of [customers, ledger, reminders]) table.clear()
  vi.spyOn(provider, 'createCharge')
  engine = await testApp(app)
  // The schedule is due at a real calendar time, so it would bill during any test that advances past that time.
  await engine.pause({ transactionType: 'billing-run' })
})

afterEach(async () => {
  await engine.close()
  vi.restoreAllMocks()
})

async function startInvoice(isCardValid: boolean) {
  customers.set('c1', { amount: 900, isCardValid })
  const summary = await engine.start({ owner, transactionType: 'invoice', data: { customerId: 'c1' } })
  await engine.idle()
  return summary.metadata.txId
}

test('the schedule bills every customer once, also if the month is run again', async () => {
  for (let index = 0; index < 150; index++) customers.set(`c${index}`, { amount: 900, isCardValid: true })
  await engine.unpause({ transactionType: 'billing-run' })
  for (let dayCount = 0; dayCount < 32 && ledger.size === 0; dayCount++) await engine.advance('1d')
  expect(ledger.size).toBe(150)

  const { transactions } = await engine.list({ transactionType: 'billing-run' })
  const { data } = await engine.result<{ month: string }>(transactions[0]!.metadata.txId)
  const repeat = await engine.result(await engine.start({ owner, transactionType: 'billing-run', data: data! }))
  await engine.idle()
  expect(repeat.metadata.status).toBe('success')
  expect(ledger.size).toBe(150)
})

test('four declines in 15 days suspend the subscription, and each is in the flow', async () => {
  const txId = await startInvoice(false)
  await engine.advance('14d')
  expect(provider.createCharge).toHaveBeenCalledTimes(3)
  await engine.advance('1d')

  expect((await engine.result(txId)).data).toEqual({ isPaid: false, declineCount: 4 })
  expect(customers.get('c1')?.isSuspended).toBe(true)
  expect(reminders.size).toBe(3)
  expect(ledger.size).toBe(0)
  expect((await engine.state(txId)).flow.filter(({ stepType }) => stepType === 'invoice/charge')).toHaveLength(4)
})

test('an updated card is charged at once', async () => {
  const txId = await startInvoice(false)
  customers.get('c1')!.isCardValid = true
  await engine.sendEvent(txId, cardUpdated, {})

  expect((await engine.result(txId)).data).toEqual({ isPaid: true, declineCount: 1 })
  expect([...ledger.values()]).toEqual([charge])
})

function loseNextChargeResponse() {
  vi.mocked(provider.createCharge).mockImplementationOnce(async (...request) => {
    await createCharge(...request)
    throw new Error('The connection was reset')
  })
}

test('a charge whose response is lost is made once', async () => {
  loseNextChargeResponse()
  const txId = await startInvoice(true)
  await engine.advance('1m')

  expect((await engine.result(txId)).data).toEqual({ isPaid: true, declineCount: 0 })
  expect([...ledger.values()]).toEqual([charge])
})

test('a cancel voids a charge whose response was lost', async () => {
  vi.mocked(provider.createCharge).mockRejectedValue(new Error('The connection was refused'))
  loseNextChargeResponse()
  const txId = await startInvoice(true)
  expect([...ledger.values()]).toEqual([charge])
  await engine.cancel(txId)

  expect((await engine.result(txId)).metadata.status).toBe('cancelled')
  expect(ledger.size).toBe(0)
})
