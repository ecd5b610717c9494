import { gzipSync } from 'node:zlib'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { createProviderRequest } from '../../e2e/provider-request.ts'
import { gateways } from './events.ts'
import { type CallOptions, type Functions, keys, startFunctions } from './functions.ts'

let functions: Functions
beforeAll(async () => void (functions = await startFunctions()))
afterAll(() => functions.stop())

const body = '{"transactionType":"echo","data":{"name":"Zoë"},"metadata":{"poll":"long"}}'
const createContentType = (type: string) => ({ 'content-type': type })

describe.each(Object.entries(gateways))('through a %s', (_, gateway) => {
  test.for<[string, CallOptions]>([
    ['no content type', { body }],
    [
      "curl -d's content type",
      { body: Buffer.from(body), headers: createContentType('application/x-www-form-urlencoded') },
    ],
    ["fetch's content type", { body, headers: createContentType('text/plain;charset=UTF-8') }],
    ['a byte-order mark in text', { body: `\uFEFF${body}` }],
    ['a byte-order mark in bytes', { body: Buffer.from(`\uFEFF${body}`) }],
    [
      'declared Latin-1',
      { body: Buffer.from(body, 'latin1'), headers: createContentType('application/json; charset=ISO-8859-1') },
    ],
    ['CRLF line endings', { body: `${body.replaceAll(',', ',\r\n\t')}\r\n` }],
    ['a lower-case scheme', { body, headers: { authorization: `bearer  ${keys.acme}` } }],
    ['a malformed traceparent', { body, headers: { traceparent: 'nonsense' } }],
    [
      'null metadata fields',
      { body: body.replace('"poll"', '"externalId":null,"webhook":null,"startAt":null,"poll"') },
    ],
  ])('a start with %s gives the same result', async ([, options]) => {
    const response = await functions.post(undefined, { ...options, gateway })
    expect(response.status).toBe(200)
    expect(response.body.data).toEqual({ name: 'Zoë' })
  })

  test.for<[string, CallOptions, number, RegExp]>([
    ['no body', {}, 400, /empty/],
    ['a form', { body: 'transactionType=echo' }, 400, /not valid JSON/],
    ['a list', { body: `[${body}]` }, 400, /JSON object, not a list/],
    ['undeclared Latin-1', { body: Buffer.from(body, 'latin1') }, 400, /UTF-8/],
    [
      'Latin-1 that the gateway read as UTF-8',
      { body: body.replace('ë', '\uFFFD'), headers: { 'content-length': `${body.length}` } },
      400,
      /UTF-8/,
    ],
    ['UTF-16', { body: Buffer.from(`\uFEFF${body}`, 'utf16le') }, 400, /UTF-8/],
    ['gzip', { body: gzipSync(body), headers: { 'content-encoding': 'gzip' } }, 415, /gzip/],
    ['a misspelt field', { body: '{"transactiontype":"echo"}' }, 400, /"transactiontype"/],
    ['a field outside metadata', { body: '{"transactionType":"echo","externalId":"1"}' }, 400, /"externalId"/],
    [
      'a fractional externalId',
      { body: '{"transactionType":"echo","metadata":{"externalId":1.5}}' },
      400,
      /externalId/,
    ],
    ['a time with no zone', { body: body.replace('"poll":"long"', '"startAt":"2030-01-01T09:00"') }, 400, /zone/],
    ['a child pipeline', { body: '{"transactionType":"payout"}' }, 400, /payout/],
    ['a key with no scheme', { body, headers: { authorization: keys.acme } }, 401, /Bearer/],
  ])('a start with %s is rejected with its cause', async ([, options, status, cause]) => {
    const response = await functions.post(undefined, { ...options, gateway })
    expect(response.body).toMatchObject({ status, detail: expect.stringMatching(cause) })
  })

  test.for<[string, number, RegExp]>([
    ['?staus=stuck', 400, /"staus"/],
    ['?status=stuck&status=failed', 400, /"status" twice/],
    ['?externalId=', 400, /externalId/],
    ['?__proto__=1', 400, /__proto__/],
    ['?cursor=nonsense', 400, /cursor/],
    ['/tx-1?after=3', 400, /poll=long/],
    ['/tx-1?externalId=a', 400, /"external"/],
    ['/external', 400, /externalId/],
    ['/tx-1', 404, /tx-1|transaction/],
    ['/%00/state', 404, /transaction/],
    ['/tx-1/switches/a%20b', 400, /switch name/],
  ])('GET /v1/transactions%s is rejected with its cause', async ([pathSuffix, status, cause]) => {
    const response = await functions.call('GET', `/v1/transactions${pathSuffix}`, { gateway })
    expect(response.body).toMatchObject({ status, detail: expect.stringMatching(cause) })
  })

  test("a provider's events are verified over their bytes and applied in order", async () => {
    const chargeId = gateway.name
    const path = await functions.startAndWaitFor('sleeping', 'charge', { chargeId })
    const sent = createProviderRequest(
      ['authorised', 'captured', 'settled'].map((id) => ({ id, chargeId, outcome: id })),
    )
    const response = await functions.call('POST', '/webhooks/psp?v=2', {
      ...sent,
      body: Buffer.from(sent.body),
      key: null,
      gateway,
    })
    expect(response).toMatchObject({ status: 200, text: '[accepted]' })
    expect((await functions.call('GET', `${path}/switches/outcome`)).body).toEqual({ value: 'settled' })
  })
})

test('an externalId is the same as a number, as its digits and as an Idempotency-Key', async () => {
  const starts = [
    functions.post({ transactionType: 'echo', metadata: { externalId: 12345678901234567891n } }),
    functions.post({ transactionType: 'echo', metadata: { externalId: '12345678901234567891' } }),
    functions.post({ transactionType: 'echo' }, { headers: { 'idempotency-key': '12345678901234567891' } }),
  ]
  const summaries = (await Promise.all(starts)).map((response) => response.body.metadata)
  expect(new Set(summaries.map(({ txId }) => txId)).size).toBe(1)
  expect(summaries[0].externalId).toBe('12345678901234567891')
})

test('a long poll ends at its timeout, or at the next change', async () => {
  const path = await functions.startAndWaitFor('sleeping', 'confirm')
  const { metadata } = (await functions.call('GET', `${path}?poll=long&timeout=0.05`)).body
  expect(metadata.status).toBe('sleeping')
  const longPoll = functions.call('GET', `${path}?poll=long&after=${metadata.sequenceOfUpdate}`)
  await functions.call('PUT', `${path}/switches/code`, { json: { value: '1' } })
  expect((await longPoll).body.metadata.sequenceOfUpdate).toBeGreaterThan(metadata.sequenceOfUpdate)
})

test('a switch write without a value deletes nothing, and one with null does', async () => {
  const target = `${await functions.startAndWaitFor('sleeping', 'confirm')}/switches/note`
  await functions.call('PUT', target, { json: { value: 0 } })
  expect((await functions.call('PUT', target, { json: {} })).body.detail).toMatch(/value/)
  expect((await functions.call('GET', target)).body).toEqual({ value: 0 })
  await functions.call('PUT', target, { json: { value: null } })
  expect((await functions.call('GET', target)).body).toEqual({ value: null })
})

test('a replacement character that the client sent is preserved', async () => {
  const sent = body.replace('ë', '\uFFFD')
  const response = await functions.post(undefined, {
    body: sent,
    headers: { 'content-length': `${Buffer.byteLength(sent)}` },
  })
  expect(response.body.data).toEqual({ name: 'Zo\uFFFD' })
})

test('a version sent as digits is compared as a number', async () => {
  const target = `${await functions.startAndWaitFor('sleeping', 'confirm')}/switches/stage`
  await functions.call('PUT', target, { json: { value: 'captured', version: '10' } })
  expect((await functions.call('PUT', target, { json: { value: 'created', version: '9' } })).body.changed).toBe(false)
})

test('a cancel with a field that it would ignore is rejected, and one with an empty object is not', async () => {
  const target = `${await functions.startAndWaitFor('sleeping', 'confirm')}/cancel`
  expect((await functions.call('POST', target, { json: { rollback: false } })).body.detail).toContain('"rollback"')
  expect((await functions.call('POST', target, { json: {} })).status).toBe(200)
})

describe('skip', () => {
  test.for([
    { json: { note: 'Paid manually' }, expected: { amount: 12 } },
    { json: { note: 'Paid manually', output: { id: 9007199254740993n } }, expected: { id: 9007199254740993n } },
    { json: { note: 'Paid manually', output: null }, expected: null },
  ])('continues with the output $expected and records the operator', async ({ json, expected }) => {
    const path = await functions.startAndWaitFor('stuck', 'failing', { amount: 12 })
    expect((await functions.call('POST', `${path}/skip`, { key: keys.oncall, json })).status).toBe(200)
    const { metadata, data } = (await functions.call('GET', `${path}?poll=long`)).body
    expect(metadata.status).toBe('success')
    expect(data).toEqual(expected)
    expect((await functions.call('GET', `${path}/state`)).body.history).toMatchObject([
      { action: 'skip', by: 'oncall' },
    ])
    expect((await functions.call('POST', `${path}/skip`, { json })).body.code).toBe('wrong_status')
  })

  test.for([
    { json: {}, cause: /note/ },
    { json: { note: ' ' }, cause: /note/ },
    { json: { note: 'Paid manually', ouput: 1 }, cause: /"ouput"/ },
  ])('rejects the body $json and leaves the transaction stuck', async ({ json, cause }) => {
    const path = await functions.startAndWaitFor('stuck', 'failing')
    const response = await functions.call('POST', `${path}/skip`, { json })
    expect(response.body).toMatchObject({ status: 400, detail: expect.stringMatching(cause) })
    expect((await functions.call('GET', path)).body.metadata.status).toBe('stuck')
  })
})
