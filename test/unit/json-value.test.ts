import { runInNewContext } from 'node:vm'
import * as fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { createClient } from '../../shared/client/index.ts'
import { InvalidValueError } from '../../shared/model/errors.ts'
import { encodeValue } from '../../shared/model/json.ts'

class PrivateMoney {
  #cents = 1
  get cents() {
    return this.#cents
  }
}

class Money {
  cents = 1
  format() {
    return String(this.cents)
  }
}

function throwError(): never {
  throw new Error('card 4242')
}

describe.each<[string, unknown]>([
  ['NaN', NaN],
  ['Infinity', Infinity],
  ['-Infinity', -Infinity],
  ['NaN', Object(NaN)],
  ['NaN', { toJSON: () => NaN }],
  ['NaN', runInNewContext('Object(NaN)')],
  ['a Map', new Map([[1, 2]])],
  ['a Map', Object.assign(new Map(), { name: 'rates' })],
  ['a Map', runInNewContext('new Map()')],
  ['a Map', { toJSON: () => new Map() }],
  ['a Set', new Set([1])],
  ['a WeakMap', new WeakMap()],
  ['a WeakSet', new WeakSet()],
  ['a promise', Promise.resolve(1)],
  ['a promise', runInNewContext('Promise.resolve(1)')],
  // oxlint-disable-next-line unicorn/no-thenable
  ['a promise', { then() {} }],
  ['an invalid Date', new Date(NaN)],
  ['an invalid Date', runInNewContext('new Date(NaN)')],
  ['an invalid Date', { toJSON: () => null, valueOf: () => NaN }],
  ['an Error', new TypeError('declined')],
  ['a RegExp', /a/],
  ['a symbol', Symbol('paid')],
  ['an inexact raw number', (JSON as any).rawJSON('90071992547409.93')],
  ['an instance of Uint8Array', Uint8Array.of(1)],
  ['an instance of ArrayBuffer', new ArrayBuffer(1)],
  ['an instance of Response', new Response('paid')],
  ['an instance of URLSearchParams', new URLSearchParams('a=1')],
  ['an instance of Iterator', [1].values()],
  ['an instance of PrivateMoney', new PrivateMoney()],
  ['a value whose getter or toJSON method threw', { toJSON: throwError }],
])('%s (case %#)', (description, amount) => {
  test('is rejected at the root', () => {
    expect(() => encodeValue(amount, 'The output')).toThrow(InvalidValueError)
    expect(() => encodeValue(amount, 'The output')).toThrow(`The output is ${description}`)
  })

  test('is rejected with its path', () => {
    expect(() => encodeValue({ splits: [1, { amount: 1 }, { amount }] }, 'The output')).toThrow(
      new RegExp(`^The output has ${description}.* at splits\\[2\\]\\.amount`),
    )
  })
})

test('a getter that throws is reported by its path, without its message', () => {
  const card = Object.defineProperty({}, 'last 4', { get: throwError, enumerable: true })
  expect(() => encodeValue({ card }, 'It')).toThrow(/^It has a value whose getter .* threw at card\["last 4"\]$/)
})

test('a cycle is reported by its path, also through toJSON', () => {
  const response: any = {}
  response.request = { response }
  expect(() => encodeValue(response, 'It')).toThrow('It has a circular reference at request.response,')
  const node = { toJSON: () => ({ parent: node }) }
  expect(() => encodeValue(node, 'It')).toThrow('It has a circular reference at parent,')
})

test('a function is rejected unless it is a method', () => {
  expect(() => encodeValue(throwError, 'It')).toThrow('It is a function')
  expect(() => encodeValue([throwError], 'It')).toThrow('It has a function at [0]')
  expect(encodeValue({ id: 1, refund: throwError }, 'It')).toBe('{"id":1}')
})

test.each<[string, unknown]>([
  ['undefined members', { omitted: undefined, items: [undefined] }],
  ['dates', [new Date(0), runInNewContext('new Date(0)'), Temporal.Instant.fromEpochMilliseconds(0)]],
  ['a Buffer and a URL', [Buffer.from('a'), new URL('https://shop.test/')]],
  ['class instances', [new Money(), new (class extends Object {})()]],
  ['empty objects', [{}, Object.create(null), runInNewContext('({})')]],
  ['boxed primitives', [Object(1), Object('a'), Object(false)]],
  ['a Map with toJSON', Object.assign(new Map(), { toJSON: (key: string) => ({ key }) })],
  ['toJSON that returns null', { toJSON: () => null }],
  ['data named like methods', JSON.parse('{"then":1,"toJSON":2,"constructor":3,"__proto__":{"a":4}}')],
])('%s: encoded as by JSON.stringify', (_name, value) => {
  expect(encodeValue(value, 'It')).toBe(JSON.stringify(value))
  expect(encodeValue({ id: 1n, value }, 'It')).toBe(JSON.stringify({ id: 1, value }))
})

test('any value is rejected or encoded as by JSON.stringify, with or without a bigint beside it', async () => {
  const values = fc.anything({ withDate: true, withMap: true, withSet: true, withBoxedValues: true, maxDepth: 3 })
  await fc.assert(
    fc.property(values, (value) => {
      let isCorrupted = false
      const expected = JSON.stringify([1, value], function (this: any, key, member) {
        const original = this[key]
        const isNumeric = typeof original === 'number' || original instanceof Number || original instanceof Date
        isCorrupted ||= original instanceof Map || original instanceof Set || (isNumeric && !Number.isFinite(+original))
        return member
      })
      for (const id of [1, 1n]) {
        if (isCorrupted) expect(() => encodeValue([id, value], 'It')).toThrow(InvalidValueError)
        else expect(encodeValue([id, value], 'It')).toBe(expected)
      }
    }),
    { seed: 6, numRuns: 1000 },
  )
})

test('the client rejects an invalid value before it sends a request', async () => {
  let requestCount = 0
  const client = createClient({
    url: 'http://127.0.0.1',
    apiKey: 'key',
    fetch: async () => (requestCount++, Response.json({})),
  })
  await expect(client.start({ transactionType: 'payment', data: { amount: NaN } })).rejects.toMatchObject({
    code: 'invalid_request',
    message: expect.stringContaining('NaN at data.amount'),
  })
  expect(requestCount).toBe(0)
})
