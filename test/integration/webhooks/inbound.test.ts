import { createHmac } from 'node:crypto'
import { sign as signGithub } from '@octokit/webhooks-methods'
import { Webhook } from 'standardwebhooks'
import Stripe from 'stripe'
import { describe, expect, test } from 'vitest'
import { defineWebhook, type Verifier, type WebhookOptions } from '../../../shared/definition/index.ts'
import { readEvents, buildReply } from '../../../shared/webhooks/inbound/route.ts'
import { type Secret, verify } from '../../../shared/webhooks/inbound/verify.ts'

const secret = `whsec_${btoa('a secret of 24 bytes ...')}`
const payload = '{ "id": "ch_1",\n"payer": "Zoë" }'
const event = { reference: 'psp:1', switch: 'paid', value: true }
const createRequest = (body: string | Buffer, headers = {}) => ({ rawBody: Buffer.from(body), headers, query: {} })
const createWebhook = (options: Partial<WebhookOptions>) =>
  defineWebhook({ name: 'psp', verify: () => true, route: () => event, ...options })
const verifyRequest = (verifier: Verifier, headers: object, body = payload) =>
  readEvents(createWebhook({ verify: verifier }), createRequest(body, headers))
const unauthorized = { code: 'unauthorized' }

const schemes = {
  standardWebhooks: {
    createVerifier: verify.standardWebhooks,
    sign: async (key: string, time: number) => ({
      'webhook-id': 'msg_1',
      'webhook-timestamp': String(time),
      'webhook-signature': `v1a,AAAA v1,AAAA ${new Webhook(key).sign('msg_1', new Date(time * 1000), payload)}`,
    }),
  },
  stripe: {
    createVerifier: verify.stripe,
    sign: async (key: string, timestamp: number) => ({
      'stripe-signature': `${Stripe.webhooks.generateTestHeaderString({ payload, secret: key, timestamp })},v0=00`,
    }),
  },
  github: {
    createVerifier: verify.github,
    sign: async (key: string) => ({ 'x-hub-signature-256': await signGithub(key, payload) }),
  },
  hmac: {
    createVerifier: (key: Secret) =>
      verify.hmac(key, { header: 'X-Sig', timestampHeader: 'X-Time', algorithm: 'sha512', encoding: 'base64' }),
    sign: async (key: string, time: number) => ({
      'x-time': String(time),
      'x-sig': createHmac('sha512', key).update(`${time}.${payload}`).digest('base64'),
    }),
  },
}
const getNowSeconds = () => Math.floor(Date.now() / 1000)

describe.each(Object.entries(schemes))('verify.%s', (name, { createVerifier, sign }) => {
  test('accepts a signed request, however the secret is given', async () => {
    for (const given of [secret, `${secret}\n`, async () => secret, ['whsec_b2xk', undefined, secret]]) {
      expect(await verifyRequest(createVerifier(given), await sign(secret, getNowSeconds()))).toEqual([event])
    }
  })

  test('refuses other bytes, another secret, and missing or malformed headers', async () => {
    const headers = await sign(secret, getNowSeconds())
    await expect(verifyRequest(createVerifier(secret), headers, `${payload} `)).rejects.toMatchObject(unauthorized)
    await expect(verifyRequest(createVerifier('whsec_b3RoZXI='), headers)).rejects.toMatchObject(unauthorized)
    for (const header of Object.keys(headers)) {
      for (const value of [undefined, '', 'v1,', 't=,v1=', 'sha256=zz']) {
        await expect(verifyRequest(createVerifier(secret), { ...headers, [header]: value })).rejects.toMatchObject(
          unauthorized,
        )
      }
    }
  })

  test.skipIf(name === 'github')('refuses a replay, and a future timestamp', async () => {
    expect(await verifyRequest(createVerifier(secret), await sign(secret, getNowSeconds() - 240))).toEqual([event])
    for (const time of [getNowSeconds() - 360, getNowSeconds() + 360])
      await expect(verifyRequest(createVerifier(secret), await sign(secret, time))).rejects.toThrow('timestamp')
  })

  test('loads without a secret, and then refuses everything', async () => {
    for (const missing of [undefined, '', ' ', [], () => undefined]) {
      await expect(verifyRequest(createVerifier(missing), await sign(secret, getNowSeconds()))).rejects.toThrow(
        'no signing secret',
      )
    }
  })

  test('asks for a retry if the secret cannot be fetched', async () => {
    const failing = createVerifier(() => Promise.reject(new Error('throttled')))
    await expect(verifyRequest(failing, await sign(secret, getNowSeconds()))).rejects.toMatchObject({
      code: 'unavailable',
    })
  })
})

test('a secret that decodes to no bytes is no secret', async () => {
  const headers = await schemes.standardWebhooks.sign(secret, getNowSeconds())
  await expect(verifyRequest(verify.standardWebhooks('whsec_'), headers)).rejects.toThrow('no signing secret')
})

test('verify.hmac signs what payload() returns, and refuses a misspelt option', async () => {
  const verifier = verify.hmac('6b6579', {
    header: 'sig',
    prefix: 'v0=',
    secretEncoding: 'hex',
    payload: ({ rawBody }) => `v0:${rawBody.toString()}`,
  })
  expect(
    await verifyRequest(verifier, {
      sig: `v0=${createHmac('sha256', 'key').update(`v0:${payload}`).digest('hex').toUpperCase()}`,
    }),
  ).toEqual([event])
  expect(() => verify.hmac(secret, { header: 'sig', timestampheader: 'time' } as never)).toThrow('unknown option')
})

test('a function accepts a request only by returning true', async () => {
  const throws = () => Promise.reject(new Error(secret))
  for (const verifier of [() => false, () => undefined, () => 'false', verify.stripe, throws]) {
    await expect(verifyRequest(verifier as Verifier, {})).rejects.toMatchObject({
      ...unauthorized,
      message: expect.not.stringContaining(secret),
    })
  }
})

describe('the body', () => {
  const form = 'application/x-www-form-urlencoded'
  async function parseWebhookBody(body: string | Buffer, contentType: string | undefined) {
    const echo = createWebhook({ route: (each) => ({ ...event, value: each.body ?? null }) })
    return (await readEvents(echo, createRequest(body, { 'content-type': contentType })))[0]?.value
  }

  test.each<[string | Buffer, string | undefined, unknown]>([
    ['\uFEFF{"id":12345678901234567890}', 'Application/JSON; charset="UTF-8"', { id: 12345678901234567890n }],
    ['[]', 'application/vnd.api+json', []],
    ['{"a":"b=c"}', undefined, { a: 'b=c' }],
    ['{"a":"b=c"}', form, { a: 'b=c' }],
    [
      'a=1+2%2B&b=Zo%C3%AB&b=ë&c=100%&__proto__=x\n',
      form,
      { a: '1 2+', b: ['Zoë', 'ë'], c: '100%', ['__proto__']: 'x' },
    ],
    ['name=Zo%EB', `${form}; charset=ISO-8859-1`, { name: 'Zoë' }],
    [Buffer.from('{"a":"ë"}', 'latin1'), 'application/json;charset=iso-8859-1', { a: 'ë' }],
    ['[accepted]', 'text/plain', '[accepted]'],
    ['', 'application/json', null],
  ])('%j as %s', async (body, contentType, expected) =>
    expect(await parseWebhookBody(body, contentType)).toEqual(expected),
  )

  test('is refused when malformed or too deep', async () => {
    await expect(parseWebhookBody('{"a":', 'application/json')).rejects.toMatchObject({ code: 'invalid_request' })
    await expect(parseWebhookBody('['.repeat(100_000), undefined)).rejects.toThrow('128')
  })
})

describe('route', () => {
  const readRoutedEvents = (result: unknown) =>
    readEvents(createWebhook({ route: async () => result as never }), createRequest(''))

  test('may return nothing or a list, with numbers for ids', async () => {
    expect(await readRoutedEvents(undefined)).toEqual([])
    const write = { switch: 's', value: null }
    expect(
      await readRoutedEvents([
        { ...write, owner: 'acme', externalId: 7, eventId: 2n ** 64n, version: '3' },
        null,
        { ...write, txId: 'tx-1', eventId: null },
      ]),
    ).toEqual([
      { ...write, owner: 'acme', externalId: '7', eventId: '18446744073709551616', version: 3 },
      { ...write, txId: 'tx-1' },
    ])
  })

  test.each<[object, string]>([
    [{ reference: undefined }, 'exactly one target'],
    [{ txId: 'tx-1' }, 'exactly one target'],
    [{ reference: undefined, externalId: 'a' }, 'owner'],
    [{ eventID: 'a' }, 'unknown field "eventID"'],
    [{ value: undefined }, 'no value'],
    [{ switch: 'a b' }, 'switch must be'],
    [{ version: NaN }, 'version'],
    [{ value: 'x'.repeat(2 ** 18) }, '256 KiB'],
  ])('an invalid event rejects the whole request (%#)', (fields, message) =>
    expect(readRoutedEvents([event, { ...event, ...fields }])).rejects.toThrow(message),
  )

  test('that throws does not expose its error to the provider', async () => {
    const throwing = createWebhook({ route: () => Promise.reject(new Error(secret)) })
    await expect(readEvents(throwing, createRequest(''))).rejects.toMatchObject({
      code: 'internal',
      message: 'The route of the webhook "psp" threw',
    })
  })
})

test('a reply is text, JSON or made from the request', async () => {
  const getReply = (given: WebhookOptions['reply']) =>
    buildReply(createWebhook({ reply: given }), createRequest('{"challenge":"c"}'))
  expect(await getReply(undefined)).toBeUndefined()
  expect(await getReply('[accepted]')).toEqual({ contentType: 'text/plain; charset=utf-8', body: '[accepted]' })
  expect(await getReply(({ body }) => ({ echo: body.challenge }))).toEqual({
    contentType: 'application/json',
    body: '{"echo":"c"}',
  })
})
