import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { jsonOf, requestOf } from '../../../functions/http/request.ts'
import { errorStatus, TxyardError } from '../../../shared/model/errors.ts'
import { parseAbort } from '../../../shared/operations/schemas/abort.ts'
import { parseNewKey } from '../../../shared/operations/schemas/key.ts'
import { parseListFilter } from '../../../shared/operations/schemas/list.ts'
import { parse } from '../../../shared/operations/schemas/schema.ts'
import { parseStart } from '../../../shared/operations/schemas/start.ts'
import { parseSwitchWrite } from '../../../shared/operations/schemas/switch.ts'
import { stateQuery, statusQuery, getWaitOptions } from '../../../shared/operations/schemas/transaction.ts'
import { createHttpApiEvent, createRestApiEvent } from './events.ts'

fc.configureGlobal({ seed: 20270102, numRuns: 300 })

const anything = fc.oneof(
  fc.anything({ withBigInt: true, withDate: true, withNullPrototype: true, maxDepth: 2 }),
  fc.nat().map(String),
)
const createFieldsArbitrary = (names: string[]) => fc.dictionary(fc.constantFrom(...names), anything, { maxKeys: 2 })
const printable = fc.string({ unit: 'grapheme', minLength: 1, maxLength: 20 })
const instant = fc.date({ min: new Date('2000-01-01'), max: new Date('2100-01-01'), noInvalidDate: true })

type Row = [name: string, read: (input: any) => unknown, valid: object, fields: string[]]

const parsers: Row[] = [
  ['start', (body) => parseStart(body, 'acme'), { transactionType: 'a' }, ['transactionType', 'data', 'metadata']],
  [
    'start metadata',
    (metadata) => parseStart({ transactionType: 'a', metadata }, 'acme'),
    {},
    ['externalId', 'webhook', 'progressReports', 'poll', 'startAt'],
  ],
  ['switch', (body) => parseSwitchWrite('a', body), { value: 1 }, ['value', 'eventId', 'version']],
  ['abort', parseAbort, { note: 'a' }, ['note']],
  ['key', parseNewKey, { owner: 'a' }, ['owner', 'operator', 'name']],
  [
    'list',
    parseListFilter,
    {},
    'owner status transactionType parent reference externalId webhookStatus from to cursor limit'.split(' '),
  ],
  [
    'status',
    (query) => getWaitOptions(parse(statusQuery, query)),
    {},
    ['externalId', 'owner', 'poll', 'after', 'timeout'],
  ],
  ['state', (query) => parse(stateQuery, query), {}, ['externalId', 'owner', 'flowFrom']],
]

function getErrorMessage(read: () => unknown) {
  try {
    read()
    return undefined
  } catch (error) {
    expect(error).toBeInstanceOf(TxyardError)
    expect(errorStatus[(error as TxyardError).code]).toBe(400)
    return (error as TxyardError).message
  }
}

test.for(parsers)(
  '%s: any input is accepted, or rejected with a short 400 that names a field',
  async ([, read, valid, fields]) => {
    await fc.assert(
      fc.property(anything, createFieldsArbitrary(fields), (input, changed) => {
        expect(getErrorMessage(() => read(input))?.length ?? 0).toBeLessThan(600)
        const errorMessage = getErrorMessage(() => read({ ...valid, ...changed }))
        if (errorMessage) expect(errorMessage).toMatch(new RegExp(Object.keys(changed).join('|')))
      }),
    )
  },
)

test.for(parsers)('%s: an unknown field is named, whatever else is wrong', async ([, read, , fields]) => {
  const unknown = fc.oneof(printable, fc.constantFrom('constructor', ...fields.map((name) => name.toUpperCase())))
  await fc.assert(
    fc.property(createFieldsArbitrary(fields), unknown, (others, name) => {
      fc.pre(!fields.includes(name) && name.length <= 60)
      expect(getErrorMessage(() => read({ ...others, [name]: 1 }))).toContain(JSON.stringify(name))
    }),
  )
})

test('a valid start keeps its data and ids exactly', async () => {
  const externalIds = fc.oneof(printable, fc.maxSafeInteger(), fc.bigInt())
  await fc.assert(
    fc.property(fc.jsonValue(), externalIds, instant, (data, externalId, at) => {
      const metadata = { externalId, startAt: at.toISOString() }
      const { request } = parseStart({ transactionType: 'a', data, metadata }, 'acme')
      expect(request.data).toBe(data)
      expect([request.externalId, request.startAt]).toEqual([String(externalId), at.getTime()])
    }),
  )
})

test('every format of a time in a filter means the same instant', async () => {
  await fc.assert(
    fc.property(instant, (at) => {
      const inParis = new Date(at.getTime() + 3_600_000).toISOString().slice(0, -1)
      const formats = [at, at.getTime(), `${at.getTime()}`, at.toISOString(), `${inParis}+01:00`, `${inParis} 01:00`]
      for (const from of formats) expect(parseListFilter({ from }).from).toBe(at.getTime())
    }),
  )
})

test('both gateways give the same request, as text or as base64', async () => {
  await fc.assert(
    fc.property(
      fc.json(),
      fc.dictionary(
        printable.map((name) => `p${name}`),
        printable,
      ),
      fc.boolean(),
      (text, query, asBytes) => {
        const target = `/v1/transactions/tx-1/cancel?${new URLSearchParams(query).toString()}`
        const testRequest = {
          method: 'POST',
          target,
          headers: { 'x-any': '1' },
          body: asBytes ? Buffer.from(text) : text,
        }
        const request = requestOf(createHttpApiEvent(testRequest))
        expect(requestOf(createRestApiEvent(testRequest))).toEqual(request)
        expect(Object.fromEntries(request.query)).toEqual({ ...query })
        expect(jsonOf(request)).toEqual(jsonOf({ ...request, body: text, isBase64Encoded: false }))
      },
    ),
  )
})

test("an HTTP API's named stage is not part of the path", () => {
  const event = { rawPath: '/prod/v1/health', requestContext: { stage: 'prod', http: { method: 'GET' } } }
  expect(requestOf(event).path).toBe('/v1/health')
})
