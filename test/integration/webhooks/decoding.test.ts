import { createHmac } from 'node:crypto'
import { brotliCompressSync, deflateSync, gzipSync, zstdCompressSync } from 'node:zlib'
import * as fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { getBodyBytes, getQueryEntries, requestOf } from '../../../functions/http/request.ts'
import { defineWebhook } from '../../../shared/definition/index.ts'
import { buildReply, readEvents } from '../../../shared/webhooks/inbound/route.ts'
import { verify } from '../../../shared/webhooks/inbound/verify.ts'
import { gateways, createHttpApiEvent, createRestApiEvent } from '../http/events.ts'

const formType = 'application/x-www-form-urlencoded'
const json = '{"payer":"Zoë","amount":90071992547409.93}'
const expectedValue = { payer: 'Zoë', amount: '90071992547409.93' }

async function readValue(body, headers, options = {}, createEvent: any = createHttpApiEvent) {
  const webhook = defineWebhook({
    name: 'psp',
    verify: () => true,
    route: (request) => ({ reference: 'psp:1', switch: 'paid', value: request.body }),
    ...options,
  })
  const request = requestOf(createEvent({ method: 'POST', target: '/webhooks/psp', headers, body }))
  const [event] = await readEvents(webhook, { rawBody: getBodyBytes(request), headers: request.headers, query: {} })
  return event.value
}

describe.each([
  ['gzip', gzipSync],
  ['X-Gzip', gzipSync],
  ['deflate', deflateSync],
  ['br', brotliCompressSync],
  ['zstd', zstdCompressSync],
])('Content-Encoding %s', (coding, compress) => {
  const headers = { 'content-type': 'application/json', 'content-encoding': coding }
  const compressed = compress(json)

  test.each(Object.entries(gateways))('is decompressed behind the %s', async (_name, createEvent) => {
    expect(await readValue(compressed, headers, {}, createEvent)).toEqual(expectedValue)
  })

  test('verifies with a signature of the compressed or the uncompressed bytes, and no other', async () => {
    const readSigned = (signedBytes) =>
      readValue(
        compressed,
        { ...headers, signature: createHmac('sha256', 'key').update(signedBytes).digest('hex') },
        { verify: verify.hmac('key', { header: 'signature' }) },
      )
    expect(await readSigned(compressed)).toEqual(expectedValue)
    expect(await readSigned(json)).toEqual(expectedValue)
    await expect(readSigned('{}')).rejects.toMatchObject({ code: 'unauthorized' })
  })

  test('is rejected if it is truncated', async () => {
    await expect(readValue(compressed.subarray(0, -6), headers)).rejects.toMatchObject({
      code: 'invalid_request',
      message: expect.stringContaining('Content-Encoding'),
    })
  })

  test('is rejected if it expands beyond 4 MiB', async () => {
    await expect(readValue(compress(Buffer.alloc(4 * 2 ** 20 + 1)), headers)).rejects.toMatchObject({
      code: 'too_large',
      message: expect.stringContaining('4 MiB'),
    })
  })

  test('is decompressed for reply', async () => {
    const webhook = defineWebhook({ name: 'psp', verify: () => true, route() {}, reply: ({ body }) => body.payer })
    expect(await buildReply(webhook, { rawBody: compressed, headers, query: {} })).toMatchObject({ body: 'Zoë' })
  })
})

test('a body that a REST API has decompressed is accepted', async () => {
  expect(await readValue(Buffer.from(json), { 'content-encoding': 'gzip' }, {}, createRestApiEvent)).toEqual(
    expectedValue,
  )
})

test.each([
  ['an unknown coding', json, { 'content-encoding': 'compress' }, 'unsupported_media_type', '"compress"'],
  ['two codings', gzipSync(gzipSync(json)), { 'content-encoding': 'gzip, gzip' }, 'unsupported_media_type', 'gzip'],
  ['undeclared gzip', gzipSync('paid=yes'), { 'content-type': formType }, 'invalid_request', 'UTF-8'],
  ['undeclared Latin-1', Buffer.from(json, 'latin1'), {}, 'invalid_request', 'UTF-8'],
  ['a Latin-1 escape', 'payer=Zo%EB', { 'content-type': formType }, 'invalid_request', 'UTF-8'],
  ['an unknown charset', json, { 'content-type': 'text/plain; charset=cp037' }, 'unsupported_media_type', 'cp037'],
  ['a UTF-16 form', 'a=12', { 'content-type': `${formType}; charset=utf-16` }, 'unsupported_media_type', 'utf-16'],
  ['malformed JSON labelled as a form', '{"paid":', { 'content-type': formType }, 'invalid_request', 'JSON'],
  ['bytes that the gateway replaced', 'Zo\uFFFD', { 'content-length': '3' }, 'invalid_request', 'U+FFFD'],
  ['U+FFFD of unknown origin', 'Zo\uFFFD', {}, 'invalid_request', 'U+FFFD'],
])('a body with %s is rejected with its cause', async (_name, body, headers, code, cause) => {
  await expect(readValue(body, headers)).rejects.toMatchObject({ code, message: expect.stringContaining(cause) })
})

test.each([
  ['U+FFFD that the provider sent', 'Zo\uFFFD', { 'content-length': '5' }, 'Zo\uFFFD'],
  ['a charset in Content-Encoding', json, { 'content-encoding': 'UTF-8' }, expectedValue],
  ['UTF-16', Buffer.from(json, 'utf16le'), { 'content-type': 'application/json; charset=utf-16le' }, expectedValue],
  ['Windows-1252', 'a=%80&b&&c==', { 'content-type': `${formType};charset=windows-1252` }, { a: '€', b: '', c: '=' }],
  ['trailing whitespace', 'a=1+&b=voilà \r\n\n', { 'content-type': formType }, { a: '1 ', b: 'voilà' }],
  ['a byte-order mark', '\uFEFFa=1', { 'content-type': formType }, { a: '1' }],
])('a body with %s is decoded', async (_name, body, headers, expected) => {
  expect(await readValue(body, headers)).toEqual(expected)
})

test('a route that reads only rawBody accepts a binary body', async () => {
  const route = ({ rawBody }) => ({ reference: 'psp:1', switch: 'paid', value: rawBody.toString('hex') })
  expect(await readValue(Buffer.of(0xff, 0), { 'content-type': 'application/x-protobuf' }, { route })).toBe('ff00')
})

test('any form that URLSearchParams encodes is decoded', async () => {
  const text = fc.string({ unit: 'grapheme' })
  await fc.assert(
    fc.asyncProperty(fc.dictionary(text, text, { minKeys: 1, noNullPrototype: true }), async (fields) => {
      expect(await readValue(new URLSearchParams(fields).toString(), { 'content-type': formType })).toEqual(fields)
    }),
    { seed: 9, numRuns: 200 },
  )
})

test.each(Object.entries(gateways))(
  'a query escape that is not UTF-8 is rejected behind the %s',
  (_name, createEvent) => {
    const readQuery = (query) =>
      getQueryEntries(requestOf(createEvent({ method: 'POST', target: `/webhooks/psp?${query}` })))
    expect(readQuery('payer=Zo%C3%AB')).toEqual([['payer', 'Zoë']])
    expect(() => readQuery('payer=Zo%EB')).toThrow('not valid UTF-8')
  },
)
