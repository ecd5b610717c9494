import { defineStep, type Step } from 'txyard'
import { provider, type Status } from './fake-provider.ts'
import type { Order } from './order.ts'

const minuteMs = 60_000
const dayMs = 24 * 60 * minuteMs

export const checkSender = defineStep({
  type: 'kyc/check-sender',
  async invoke(step: Step<Order>) {
    const { sender, amount } = step.input
    const review = await step.once('screen', ({ idempotencyKey }) =>
      provider.screenSender(sender.name, amount, idempotencyKey),
    )
    await step.addReference(review.id)
    const status = (await step.getSwitch<Status>('review')) ?? review.status
    if (status === 'succeeded') return step.succeeded()
    if (status === 'declined') return step.failed('The sender did not pass the review')

    const deadline = (step.sleepingSince ?? step.now) + 7 * dayMs
    if (step.now >= deadline) return step.stuck('The review has taken more than a week')
    await step.progressReport({ stage: 'review' })
    return step.retry({ wakeSwitch: 'review', at: deadline })
  },
})

const maxTries = 3

export const confirmByCode = defineStep({
  type: 'otp/confirm',
  async invoke(step: Step<Order>) {
    const { phone } = step.input.sender
    await step.once('send', ({ idempotencyKey }) => provider.sendCode(phone, idempotencyKey))

    // The owner's key may set `otp`, but not `wrongCodes`, which is not in `clientSwitches`.
    const code = await step.getSwitch<unknown>('otp')
    const wrongCodes = (await step.getSwitch<string[]>('wrongCodes')) ?? []
    if (typeof code === 'string' && !wrongCodes.includes(code)) {
      if (await provider.checkCode(phone, code)) return step.succeeded()
      wrongCodes.push(code)
      await step.setSwitch('wrongCodes', wrongCodes)
    }
    if (wrongCodes.length >= maxTries) return step.failed('Too many wrong codes')

    const deadline = (step.sleepingSince ?? step.now) + 10 * minuteMs
    if (step.now >= deadline) return step.failed('The code has expired')
    await step.progressReport({ stage: 'otp', triesLeft: maxTries - wrongCodes.length })
    return step.retry({ wakeSwitch: 'otp', at: deadline })
  },
})
