import { defineEvent, definePipeline, defineStep, type Step } from 'txyard'
import { z } from 'zod'
import { provider } from './fake-provider.ts'

const maxRiskScore = 80
const deliveryTimeoutMs = 30 * 86_400_000

const orderSchema = z.object({
  orderId: z.string(),
  sellerId: z.string(),
  sku: z.string(),
  parcelCount: z.int().positive(),
  card: z.string(),
  amount: z.int().positive(),
})
export type Order = z.infer<typeof orderSchema>

export const shipment = defineEvent(
  'shipment',
  z.object({ parcelId: z.string(), status: z.enum(['in-transit', 'delivered']) }),
)

const checkFraud = defineStep({
  type: 'order/check-fraud',
  async invoke(step: Step<Order>) {
    const score = await provider.getRiskScore(step.input.card)
    return score > maxRiskScore ? step.failed(`The risk score is ${score}`) : step.succeeded({ score })
  },
})

// `settleTime: 0` is safe because the provider honours idempotency keys, and declines a request whose key was voided.
const reserveStock = defineStep({
  type: 'order/reserve-stock',
  settleTime: 0,
  async invoke(step: Step<Order>) {
    const { orderId, sku } = step.input
    const { id, isAccepted } = await step.once('reserve', ({ idempotencyKey }) =>
      provider.reserveStock(orderId, sku, idempotencyKey),
    )
    return isAccepted ? step.succeeded({ reservationId: id }) : step.failed(`${sku} is out of stock`)
  },
  rollback: (step) => provider.voidRequest(step.idempotencyKey('reserve')),
  abandon: (step) => provider.voidRequest(step.idempotencyKey('reserve')),
})

const chargeBuyer = defineStep({
  type: 'order/charge-buyer',
  settleTime: 0,
  async invoke(step: Step<Order>) {
    const { orderId, card, amount } = step.input
    const { isAccepted } = await step.once('charge', ({ idempotencyKey }) =>
      provider.createCharge(orderId, card, amount, idempotencyKey),
    )
    return isAccepted ? step.succeeded() : step.failed('The card was declined')
  },
  rollback: (step) => provider.voidRequest(step.idempotencyKey('charge')),
  abandon: (step) => provider.voidRequest(step.idempotencyKey('charge')),
})

/** Its state is the ids of the delivered parcels, which is stored atomically with the consumption of their events. */
const awaitDelivery = defineStep({
  type: 'order/await-delivery',
  async invoke(step: Step<Order, string[]>) {
    const { parcelCount } = step.input
    const deliveredIds = new Set(step.state)
    const events = await step.receiveEvents(shipment)
    for (const { value } of events) if (value.status === 'delivered') deliveredIds.add(value.parcelId)
    if (deliveredIds.size >= parcelCount) return step.succeeded()

    // The deadline applies only to an empty queue, since one call receives at most 100 events.
    const deadline = (step.sleepingSince ?? step.now) + deliveryTimeoutMs
    if (events.length > 0 || step.now < deadline) {
      return step.retry({ wakeEvent: shipment, at: deadline, state: [...deliveredIds] })
    }
    if (deliveredIds.size === 0) return step.failed('No parcel was delivered')
    return step.stuck(`Only ${deliveredIds.size} of ${parcelCount} parcels were delivered`)
  },
})

const paySeller = defineStep({
  type: 'order/pay-seller',
  irreversible: true,
  settleTime: 0,
  async invoke(step: Step<Order>) {
    const { orderId, sellerId, amount } = step.input
    const { id } = await step.once('transfer', ({ idempotencyKey }) =>
      provider.createTransfer(orderId, sellerId, amount, idempotencyKey),
    )
    return step.succeeded({ transferId: id })
  },
})

const fraud = definePipeline({ name: 'fraud', steps: [checkFraud] })
const stock = definePipeline({ name: 'stock', steps: [reserveStock] })

export const order = definePipeline({
  name: 'order',
  input: orderSchema,
  events: [shipment],
  mutex: { name: 'order', by: 'orderId' },
  steps: [{ stepType: 'util/branches', branches: { fraud, stock } }, chargeBuyer, awaitDelivery, paySeller],
})
