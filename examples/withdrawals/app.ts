import { defineApp, definePipeline, defineResource, defineStep, type Step } from 'txyard'
import { z } from 'zod'
import { bank, RateLimitError, wallet } from './fake-provider.ts'

const withdrawalSchema = z.object({ accountId: z.string(), iban: z.string(), amount: z.int().positive() })
type Withdrawal = z.infer<typeof withdrawalSchema>

const bankApi = defineResource({ name: 'bank', rate: 10, per: '1s', concurrency: 2 })

// The check is its own step. In `debitWallet`, a rerun would read a balance that its own debit had already reduced.
const checkBalance = defineStep({
  type: 'wallet/check-balance',
  async invoke(step: Step<Withdrawal>) {
    const { accountId, amount } = step.input
    const balance = await wallet.getBalance(accountId)
    return balance >= amount ? step.succeeded() : step.failed(`The balance of ${balance} is less than ${amount}`)
  },
})

const debitWallet = defineStep({
  type: 'wallet/debit',
  // The wallet honours idempotency keys, and ignores a debit whose key was voided. Otherwise, keep the default.
  settleTime: 0,
  async invoke(step: Step<Withdrawal>) {
    const { accountId, amount } = step.input
    await step.once('debit', ({ idempotencyKey }) => wallet.createDebit(accountId, amount, idempotencyKey))
    return step.succeeded()
  },
  rollback: (step) => wallet.voidDebit(step.idempotencyKey('debit')),
  abandon: (step) => wallet.voidDebit(step.idempotencyKey('debit')),
})

const transferToBank = defineStep({
  type: 'bank/transfer',
  resource: bankApi,
  irreversible: true,
  // The bank honours idempotency keys, so a repeated request cannot pay twice.
  settleTime: 0,
  async invoke(step: Step<Withdrawal>) {
    const { iban, amount } = step.input
    try {
      const { id, isAccepted } = await step.once('transfer', ({ idempotencyKey }) =>
        bank.createTransfer(iban, amount, idempotencyKey),
      )
      return isAccepted ? step.succeeded({ transferId: id }) : step.failed('The bank rejected the transfer')
    } catch (error) {
      // Catch it outside `once`, which would store a returned 429 as the call's permanent result.
      if (error instanceof RateLimitError) return step.retry({ after: error.retryAfterMs, pauseResource: true })
      throw error
    }
  },
})

const withdrawal = definePipeline({
  name: 'withdrawal',
  input: withdrawalSchema,
  // No other withdrawal of the account runs between the balance check and the debit, or before a rollback has ended.
  mutex: { by: 'accountId' },
  cancellable: true,
  steps: [checkBalance, debitWallet, transferToBank],
})

export default defineApp({ pipelines: [withdrawal] })
