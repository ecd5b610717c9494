import { defineWebhook, type Step, verify } from 'txyard'
import { provider, type ProviderEvent, getSigningSecret, type Status } from './fake-provider.ts'

/** Sets the switch `review`, `charge`, `refund` or `transfer` of the transaction that added the event's id. */
export const providerWebhook = defineWebhook<ProviderEvent>({
  name: 'provider',
  verify: verify.hmac(getSigningSecret, { header: 'x-signature', timestampHeader: 'x-time' }),
  route: ({ body }) => ({
    reference: body.id,
    switch: body.kind,
    value: body.status,
    // `eventId` discards a duplicate, and `version` keeps a late `pending` from replacing the final status.
    eventId: body.eventId,
    version: body.sequence,
  }),
  onUnhandled: (event, reason) => console.warn(`Provider event ${event.eventId} was not handled: ${reason}`),
})

/** Returns the status of `id` from the provider's webhooks. After a timer, it also polls, in case a webhook was lost. */
export async function getReportedStatus(step: Step, kind: ProviderEvent['kind'], id: string): Promise<Status> {
  await step.addReference(id)
  const status = (await step.getSwitch<Status>(kind)) ?? 'pending'
  return status === 'pending' && step.wokeBy === 'timer' ? provider.getStatus(id) : status
}
