import { createHmac } from 'node:crypto'

const secretPrefix = 'whsec_'

/** Derived, so that no owner's secret is stored, and none reveals another owner's. */
export function deriveOwnerSecret(masterSecret: string, owner: string): string {
  return secretPrefix + createHmac('sha256', masterSecret).update(`txyard webhook secret\n${owner}`).digest('base64')
}

/** The key in a Standard Webhooks secret: base64, with or without its prefix. */
export function decodeStandardKey(secret: string): Buffer {
  return Buffer.from(secret.startsWith(secretPrefix) ? secret.slice(secretPrefix.length) : secret, 'base64')
}

export function computeStandardSignature(key: Buffer, id: string, timestamp: string, body: string | Buffer): Buffer {
  return createHmac('sha256', key).update(`${id}.${timestamp}.`).update(body).digest()
}

/** The Standard Webhooks headers, with a signature for each secret so that a receiver can verify with any one of them. */
export function createSignatureHeaders(
  id: string,
  body: string | Buffer,
  secrets: readonly string[],
): Record<string, string> {
  const timestamp = String(Math.floor(Date.now() / 1000))
  const signatures = secrets.map((secret) => computeStandardSignature(decodeStandardKey(secret), id, timestamp, body))
  return {
    'webhook-id': id,
    'webhook-timestamp': timestamp,
    'webhook-signature': signatures.map((signature) => `v1,${signature.toString('base64')}`).join(' '),
  }
}
