// The work that every system under test performs.
import { randomBytes } from 'node:crypto'

export interface Order {
  id: string
  amount: number
  currency: string
  note: string
}

export interface WokenOrder extends Order {
  /** The value of `readClockMs` when the step received its switch. */
  wokeAt: number
}

export interface TimerOrder extends Order {
  /** The timer's due time, in milliseconds since the epoch. */
  at: number
}

export const monthMs = 30 * 86_400_000

const randomText = randomBytes(2 ** 20).toString('base64url')

/** Returns an order whose JSON is exactly `bytes` long. Its note is random, so it does not compress. */
export function createOrder(id: string, bytes = 200): Order {
  const order = { id, amount: 1000 + Math.floor(Math.random() * 9000), currency: 'EUR', note: '' }
  const length = bytes - JSON.stringify(order).length
  const offset = Math.floor(Math.random() * (randomText.length - length))
  order.note = randomText.slice(offset, offset + length)
  return order
}

/** Applies step 1, 2 or 3. A step that is skipped, repeated or out of order results in a different amount. */
export function applyStep(stepNumber: number, order: Order): Order {
  return { ...order, amount: (order.amount * 7 + stepNumber) % 1000 }
}

export function assertOrderEquals(output: unknown, expected: Order): void {
  const actual = output as Partial<Order> | null | undefined
  if (actual?.id === expected.id && actual.amount === expected.amount && actual.note === expected.note) return
  const received = JSON.stringify(output)?.slice(0, 300)
  throw new Error(`Incorrect output for ${expected.id}: expected amount ${expected.amount}, received ${received}`)
}

export function assertThreeStepsApplied(output: unknown, input: Order): void {
  assertOrderEquals(output, applyStep(3, applyStep(2, applyStep(1, input))))
}

/** Reads a monotonic clock that all processes of the machine share. */
export function readClockMs(): number {
  return Number(process.hrtime.bigint()) / 1e6
}

/** Returns the output of a sleeping transaction that was woken with `value`. */
export function createWokenOrder(order: Order, value: number): WokenOrder {
  return { ...order, amount: value, wokeAt: readClockMs() }
}
