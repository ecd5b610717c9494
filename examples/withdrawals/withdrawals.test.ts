import { testApp, type TestApp } from 'txyard/testing'
import { afterEach, beforeEach, expect, test, vi } from 'vitest'
import app from './app.ts'
import { bank, bankLedger, closedIban, RateLimitError, wallet, walletLedger } from './fake-provider.ts'

const { createTransfer } = bank
let engine: TestApp<typeof app>

beforeEach(async () => {
  walletLedger.clear()
  bankLedger.clear()
  vi.spyOn(bank, 'createTransfer')
  engine = await testApp(app)
})

afterEach(async () => {
  await engine.close()
  vi.restoreAllMocks()
})

/** Each account has an opening balance of 100. */
async function startWithdrawal(accountId: string, amount: number, iban = 'DE02120300000000202051') {
  walletLedger.set(`deposit:${accountId}`, { accountId, amount: 100 })
  const data = { accountId, amount, iban }
  return (await engine.start({ owner: 'wallet', transactionType: 'withdrawal', data })).metadata.txId
}

const getFinalStatus = async (txId: string) => (await engine.result(txId)).metadata.status

test('concurrent withdrawals cannot overdraw an account', async () => {
  const txIds = await Promise.all(Array.from({ length: 5 }, () => startWithdrawal('A', 40)))
  const statuses = await Promise.all(txIds.map(getFinalStatus))

  expect(statuses.toSorted()).toEqual(['failed', 'failed', 'failed', 'success', 'success'])
  expect(await wallet.getBalance('A')).toBe(20)
  expect(bankLedger.size).toBe(2)
})

test('a rejected transfer is credited back before the next withdrawal checks the balance', async () => {
  const txIds = [await startWithdrawal('A', 100, closedIban), await startWithdrawal('A', 100)]

  expect(await Promise.all(txIds.map(getFinalStatus))).toEqual(['failed', 'success'])
  expect(await wallet.getBalance('A')).toBe(0)
  expect(bankLedger.size).toBe(1)
})

test('the bank gets two calls at a time', async () => {
  const barrier = Promise.withResolvers<void>()
  const twoCalls = Promise.withResolvers<void>()
  let activeCount = 0
  let maxActiveCount = 0
  vi.mocked(bank.createTransfer).mockImplementation(async (...request) => {
    maxActiveCount = Math.max(maxActiveCount, ++activeCount)
    if (activeCount === 2) twoCalls.resolve()
    await barrier.promise
    activeCount--
    return createTransfer(...request)
  })
  const txIds = await Promise.all(Array.from({ length: 8 }, (_, index) => startWithdrawal(`A${index}`, 10)))
  await twoCalls.promise
  await expect.poll(() => walletLedger.size).toBe(16)
  barrier.resolve()
  await Promise.all(txIds.map(getFinalStatus))

  expect(maxActiveCount).toBe(2)
  expect(bankLedger.size).toBe(8)
})

test('a 429 pauses the transfers of every account until its Retry-After', async () => {
  vi.mocked(bank.createTransfer).mockRejectedValueOnce(new RateLimitError(600_000))
  await startWithdrawal('A', 10)
  await engine.idle()
  await startWithdrawal('B', 10)
  await engine.advance('9m')
  expect(bank.createTransfer).toHaveBeenCalledTimes(1)

  await engine.advance('2m')
  expect(bankLedger.size).toBe(2)
})

test('a transfer whose response is lost is made once', async () => {
  vi.mocked(bank.createTransfer).mockImplementationOnce(async (...request) => {
    await createTransfer(...request)
    throw new Error('The connection was reset')
  })
  const txId = await startWithdrawal('A', 10)
  await engine.advance('1m')

  expect(await getFinalStatus(txId)).toBe('success')
  expect(await wallet.getBalance('A')).toBe(90)
  expect(bankLedger.size).toBe(1)
})

test('a cancel during the pause credits the wallet back', async () => {
  await engine.pause({ resource: 'bank' })
  const txId = await startWithdrawal('A', 10)
  await engine.idle()
  expect(await wallet.getBalance('A')).toBe(90)
  await engine.cancel(txId)

  expect(await getFinalStatus(txId)).toBe('cancelled')
  expect(await wallet.getBalance('A')).toBe(100)
  expect(bankLedger.size).toBe(0)
})
