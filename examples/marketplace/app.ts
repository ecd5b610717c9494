import { defineApp, defineWebhook, verify, type WebhookRequest } from 'txyard'
import { chargeback } from './chargeback.ts'
import { order, shipment } from './order.ts'

export const owner = 'marketplace'

interface CarrierEvent {
  id: string
  orderId: string
  parcelId: string
  status: 'in-transit' | 'delivered'
}

/** An order is started with its orderId as the externalId. */
const carrier = defineWebhook({
  name: 'carrier',
  verify: verify.standardWebhooks(() => process.env.CARRIER_SECRET),
  route: ({ body }: WebhookRequest<CarrierEvent>) => ({
    owner,
    externalId: body.orderId,
    event: shipment,
    value: { parcelId: body.parcelId, status: body.status },
    eventId: body.id,
  }),
})

const disputes = defineWebhook({
  name: 'disputes',
  verify: verify.standardWebhooks(() => process.env.DISPUTES_SECRET),
  route: ({ body }: WebhookRequest<{ disputeId: string; orderId: string }>) => ({
    start: {
      owner,
      transactionType: chargeback.name,
      data: { orderId: body.orderId },
      metadata: { externalId: `dispute:${body.disputeId}` },
    },
  }),
})

export default defineApp({ pipelines: [order, chargeback], webhooks: [carrier, disputes] })
