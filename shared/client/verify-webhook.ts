import { parseJson } from '../model/json.ts'
import type { WebhookEvent } from './responses.ts'

export interface ReceivedWebhook {
  /** The raw body. A body that was parsed and serialized again does not match its signature. */
  body: string | Uint8Array | ArrayBuffer
  headers: Headers | Readonly<Record<string, string | readonly string[] | undefined>>
  /** The owner's `whsec_...`. */
  secret: string
  /** The maximum difference between the webhook's timestamp and the local clock. Five minutes by default. */
  toleranceMs?: number | undefined
}

/** The webhook's signature or timestamp is invalid. Respond with 401. */
export class WebhookVerificationError extends Error {
  override readonly name: string = 'WebhookVerificationError'
}

/** Verifies the Standard Webhooks signature and timestamp of a result webhook, and returns its event. */
export async function verifyWebhook<Data = unknown>(webhook: ReceivedWebhook): Promise<WebhookEvent<Data>> {
  const { body, headers, secret, toleranceMs = 300_000 } = webhook
  const keyBytes = typeof secret === 'string' ? decodeBase64(secret.trim().replace(/^whsec_/, '')) : undefined
  if (!keyBytes?.length) throw new TypeError('secret must be the whsec_... that GET /v1/webhook-secret returns')
  if (typeof body !== 'string' && !('byteLength' in Object(body))) {
    throw new TypeError('body must be the raw text or bytes of the request, not its parsed JSON')
  }

  const timestamp = getHeader(headers, 'webhook-timestamp')
  if (!(Math.abs(Date.now() - 1000 * Number(timestamp)) <= toleranceMs)) {
    throw new WebhookVerificationError(`The webhook's timestamp is more than ${toleranceMs} ms from the local clock`)
  }
  const text = typeof body === 'string' ? body : new TextDecoder().decode(body)
  const signedContent = new TextEncoder().encode(`${getHeader(headers, 'webhook-id')}.${timestamp}.${text}`)
  const key = await crypto.subtle.importKey('raw', keyBytes, { name: 'HMAC', hash: 'SHA-256' }, false, ['verify'])
  for (const candidate of getHeader(headers, 'webhook-signature').split(' ', 10)) {
    const signature = candidate.startsWith('v1,') && decodeBase64(candidate.slice(3))
    if (signature && (await crypto.subtle.verify('HMAC', key, signature, signedContent))) {
      return parseJson(text) as WebhookEvent<Data>
    }
  }
  throw new WebhookVerificationError("None of the webhook's signatures matches this secret")
}

function getHeader(headers: ReceivedWebhook['headers'], name: string): string {
  const value =
    typeof headers.get === 'function'
      ? headers.get(name)
      : (Object.entries(headers).find(([key]) => key.toLowerCase() === name)?.[1] as string | string[] | undefined)
  if (!value) throw new WebhookVerificationError(`The webhook has no ${name} header`)
  return [value].flat().join(' ')
}

function decodeBase64(text: string): Uint8Array<ArrayBuffer> | undefined {
  try {
    return Uint8Array.from(atob(text), (character) => character.charCodeAt(0))
  } catch {
    return undefined
  }
}
