import * as fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { LimitError } from '../../shared/model/errors.ts'
import { toCanonicalJson, encodeValue, parseJson, parseUntrustedJson, toJson } from '../../shared/model/json.ts'

const createNestedArrays = (depth: number) => '['.repeat(depth) + ']'.repeat(depth)
const edgeCaseText = fc.constantFrom(
  '__proto__',
  '\0',
  '\x1f',
  '\ud800',
  'a"123n',
  '123n',
  '\\',
  '\\"',
  ': 12345678901234567890',
  '[{',
)
const text = fc.oneof(
  edgeCaseText,
  fc.string({ unit: 'binary' }),
  fc.array(edgeCaseText).map((fragments) => fragments.join('')),
)
const bigInteger = fc
  .tuple(fc.bigInt(2n ** 53n, 10n ** 40n), fc.boolean())
  .map(([size, negative]) => (negative ? -size : size))
const double = fc
  .double({ noNaN: true, noDefaultInfinity: true })
  .filter((n) => !Object.is(n, -0) && (Math.abs(n) < 2 ** 53 || Math.abs(n) >= 1e21))
const { value: json } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 4 },
    fc.oneof(text, bigInteger, double, fc.maxSafeInteger(), fc.boolean(), fc.constant(null)),
    fc.array(tie('value'), { maxLength: 5 }),
    fc.array(fc.tuple(text, tie('value')), { maxLength: 5 }).map(Object.fromEntries),
  ),
}))

describe('a round trip', () => {
  test('keeps every value, in text with no control character', async () => {
    await fc.assert(
      fc.property(json, (value) => {
        const encoded = toJson(value)
        expect(Array.from(encoded).filter((character) => character < ' ')).toEqual([])
        expect(parseJson(encoded)).toEqual(value)
        expect(toJson(parseUntrustedJson(encoded, 'It'))).toBe(encoded)
        expect(parseJson(toCanonicalJson(value))).toEqual(value)
      }),
      { seed: 1, numRuns: 1000 },
    )
  })

  test.each([
    ['9007199254740991', 9007199254740991],
    ['9007199254740992', 9007199254740992n],
    [' -9007199254740993 ', -9007199254740993n],
    ['[12345678901234567890.0,-9007199254740993.00]', [12345678901234567890n, -9007199254740993n]],
    ['[9007199254740991.0,1200.0000000000000000,12500000000000000.0e-15]', [9007199254740991, 1200, 12.5]],
    ['{"a":\n\t12345678901234567890}', { a: 12345678901234567890n }],
    ['{"a":12345678901234567890,"a":"1"}', { a: '1' }],
    [
      '["\\u0031n",1e21,0.12345678901234567890,12345678901234567890.5]',
      ['1n', 1e21, 0.12345678901234568, 12345678901234567000],
    ],
  ])('reads %s', (input, value) => expect(parseJson(input)).toEqual(value))

  test('finds a big integer wherever it starts', () => {
    for (let length = 0; length < 40; length++) {
      const value = ['x'.repeat(length), 9007199254740993n]
      expect(parseJson(toJson(value))).toEqual(value)
    }
  })

  test('keeps __proto__ as a key beside a big integer', () => {
    const input = '{"__proto__":12345678901234567890,"a":{"__proto__":{"b":12345678901234567891}}}'
    expect(toJson(parseJson(input))).toBe(input)
    expect(Object.getPrototypeOf(parseJson(input))).toBe(Object.prototype)
  })

  test('keeps a key with an escape, whatever was parsed before', () => {
    const earlier = JSON.parse(String.raw`{"id":1,"Zo\\":1}`)
    expect(parseJson(String.raw`{"id":-0,"Zo\u00eb" : [true,false,null,{}]}`)).toEqual({
      id: -0,
      Zoë: [true, false, null, {}],
    })
    expect(Object.keys(earlier)).toEqual(['id', 'Zo\\'])
  })

  test('keeps a megabyte of digits', () => {
    const digits = '1234567890'.repeat(100_000)
    expect(toJson(parseUntrustedJson(digits, 'It')) === digits).toBe(true)
  })

  test('encodes other values identically with and without a bigint', () => {
    const rest = [
      new Date(0),
      Object(3),
      Object('a'),
      Buffer.from('a'),
      NaN,
      undefined,
      { b: undefined, z: 1, a: () => 1 },
    ]
    expect(toJson([1n, rest])).toBe(`[1,${JSON.stringify(rest)}]`)
    expect(toJson(undefined)).toBe('null')
  })

  test("is not changed by an app's BigInt.prototype.toJSON", () => {
    // oxlint-disable-next-line no-extend-native
    Object.defineProperty(BigInt.prototype, 'toJSON', { value: () => 'wrong', configurable: true })
    try {
      expect(toJson({ a: 2n ** 64n })).toBe('{"a":18446744073709551616}')
    } finally {
      Reflect.deleteProperty(BigInt.prototype, 'toJSON')
    }
  })
})

test('canonical text ignores the order of keys, and nothing else', () => {
  expect(toCanonicalJson({ b: [{ y: 1, x: 2 }], a: 1 })).toBe(toCanonicalJson({ a: 1, b: [{ x: 2, y: 1 }] }))
  expect(toCanonicalJson([1, 2])).not.toBe(toCanonicalJson([2, 1]))
  expect(toCanonicalJson(parseJson('{"__proto__":1}'))).not.toBe(toCanonicalJson({}))
})

describe('limits', () => {
  test('size counts UTF-8 bytes', () => {
    expect(encodeValue('é'.repeat(2 ** 19 - 1), 'The input', 2 ** 20)).toHaveLength(2 ** 19 + 1)
    expect(() => encodeValue('é'.repeat(2 ** 19), 'The input', 2 ** 20)).toThrow(
      'The input is 1048578 bytes of JSON; the limit is 1 MiB',
    )
    expect(() => encodeValue('x'.repeat(2 ** 18), 'The value', 2 ** 18)).toThrow('256 KiB')
  })

  test('depth is 128, plus the envelope', () => {
    expect(encodeValue(JSON.parse(createNestedArrays(128)), 'It')).toBe(createNestedArrays(128))
    expect(toJson(parseUntrustedJson(createNestedArrays(129), 'It', 1))).toBe(createNestedArrays(129))
    for (const depth of [129, 200_000]) {
      expect(() => encodeValue(JSON.parse(createNestedArrays(depth)), 'It')).toThrow(LimitError)
      expect(() => parseUntrustedJson(createNestedArrays(depth), 'It')).toThrow('128')
    }
    expect(parseUntrustedJson(`["\\"${'['.repeat(500)}"]`, 'It')).toHaveLength(1)
  })

  test('a cycle is rejected, and a repeated reference is not', () => {
    const shared = { n: 1n }
    expect(toJson([shared, shared])).toBe('[{"n":1},{"n":1}]')
    const cycle: unknown[] = []
    cycle.push({ cycle })
    expect(() => encodeValue(cycle, 'The output')).toThrow(/The output .*circular/)
  })
})

describe('untrusted text', () => {
  test('may start with a byte-order mark', () => expect(parseUntrustedJson('\uFEFF{"a":1}', 'It')).toEqual({ a: 1 }))

  test.each(['{"pan":"4242" x}', 'pan 4242', '', '[012345678901234567890]', '{12345678901234567890:1}'])(
    '%s is rejected without being quoted',
    (input) => {
      expect(() => parseUntrustedJson(input, 'The body')).toThrow(/^The body is not valid JSON( at position \d+)?$/)
    },
  )
})
