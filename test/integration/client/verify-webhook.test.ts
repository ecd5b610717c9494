import { Webhook } from 'standardwebhooks'
import { expect, test } from 'vitest'
import { type ReceivedWebhook, verifyWebhook, WebhookVerificationError } from '../../../shared/client/index.ts'

const secret = `whsec_${btoa('the secret of one owner')}`
const body = '{"eventType":"complete","data":{"amount":9007199254740993,"name":"Zoë"}}'

function createSignedHeaders(ageSeconds = 0, key = secret) {
  const signedAt = new Date(Date.now() - ageSeconds * 1000)
  return {
    'Webhook-Id': 'msg-1',
    'Webhook-Timestamp': `${Math.floor(signedAt.getTime() / 1000)}`,
    'Webhook-Signature': `v1,not-base64! v1,${btoa('of an older secret')} ${new Webhook(key).sign('msg-1', signedAt, body)}`,
  }
}

test.for<[string, Partial<ReceivedWebhook>]>([
  ['text and plain headers', {}],
  ['bytes and Headers', { body: Buffer.from(body), headers: new Headers(createSignedHeaders()) }],
  ['a secret with a trailing newline', { secret: `${secret}\n` }],
])('a webhook signed by the Standard Webhooks library is accepted, given %s', async ([, overrides]) => {
  const event = await verifyWebhook({ body, headers: createSignedHeaders(), secret, ...overrides })
  expect(event.data).toEqual({ amount: 9007199254740993n, name: 'Zoë' })
})

test.for<[string, Partial<ReceivedWebhook>]>([
  ['a changed body', { body: body.replace('993', '994') }],
  ['a changed id', { headers: { ...createSignedHeaders(), 'Webhook-Id': 'msg-2' } }],
  ["another owner's secret", { headers: createSignedHeaders(0, `whsec_${btoa('another')}`) }],
  ['an old timestamp', { headers: createSignedHeaders(600) }],
  ['a timestamp in the future', { headers: createSignedHeaders(-900) }],
  ['a timestamp that is not a number', { headers: { ...createSignedHeaders(), 'Webhook-Timestamp': 'now' } }],
  ['no headers', { headers: {} }],
])('a webhook with %s is rejected', async ([, overrides]) => {
  await expect(verifyWebhook({ body, headers: createSignedHeaders(), secret, ...overrides })).rejects.toThrow(
    WebhookVerificationError,
  )
})

test('a parsed body or a missing secret is reported as the cause', async () => {
  await expect(verifyWebhook({ body: JSON.parse(body), headers: createSignedHeaders(), secret })).rejects.toThrow('raw')
  await expect(verifyWebhook({ body, headers: createSignedHeaders(), secret: '' })).rejects.toThrow('whsec_')
})
