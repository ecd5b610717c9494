import { Webhook } from 'standardwebhooks'
import { providerSecret } from './provider.ts'

/** Returns a webhook request of the test app's provider, signed by the Standard Webhooks library. */
export function createProviderRequest(
  events: { id: string; chargeId: string; outcome: string }[],
  secret = providerSecret,
) {
  // Indented and not ASCII, so that a signature over anything but the raw bytes fails.
  const body = JSON.stringify({ from: 'Zürich', events }, null, 1)
  const now = new Date()
  const headers = {
    'content-type': 'application/json',
    'webhook-id': 'msg-1',
    'webhook-timestamp': `${Math.floor(now.getTime() / 1000)}`,
    'webhook-signature': new Webhook(secret).sign('msg-1', now, body),
  }
  return { body, headers }
}
