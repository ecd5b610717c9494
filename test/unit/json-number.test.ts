import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { parseJson, parseProviderJson, parseUntrustedJson, toJson } from '../../shared/model/json.ts'

test.each([
  '0.1',
  '1.10',
  '1e3',
  '1E+003',
  '-0.0',
  '0e999',
  '0.10000000000000001',
  '-1.0000000000000001e-1',
  '1.500000000000000000000000',
  '0.000000000000000000000001',
  '90071992547409.94',
  '90071992547409.812',
  '90071992547409.813',
  '5e-324',
  '1.7976931348623157e308',
])('%s is accepted as a number', (literal) => {
  expect(parseUntrustedJson(`[${literal},9007199254740993]`, 'It')).toEqual([Number(literal), 9007199254740993n])
  expect(parseProviderJson(literal, 'It')).toBe(Number(literal))
})

test.each([
  '90071992547409.93',
  '-90071992547409.93',
  '0.10000000000000002001',
  '0.123456789012345678',
  '12345678901234567890.5',
  '9007199254740993e0',
  '1e400',
  '-1.5E+999',
  '1e-400',
  '3e-324',
  `0.${'0'.repeat(400)}1`,
  `1.${'0'.repeat(500_000)}1`,
])("an inexact number is rejected with its path, or is a string in a provider's body (case %#)", (literal) => {
  const text = `{"note":"${literal}","":[{}],"splits":[{"amount":1},{"amount":${literal}}],"id":9007199254740993}`
  expect(() => parseUntrustedJson(text, 'The body')).toThrow(
    'The body has a number that a double cannot represent exactly at splits[1].amount; send it as a string',
  )
  expect(() => parseUntrustedJson(literal, 'The body')).toThrow('The body is a number that')
  expect(parseProviderJson(text, 'It')).toMatchObject({
    splits: [{ amount: 1 }, { amount: literal }],
    id: 9007199254740993n,
  })
})

test('the shortest and 17-digit forms of every double are accepted', async () => {
  await fc.assert(
    fc.property(fc.double({ noNaN: true, noDefaultInfinity: true }), (double) => {
      for (const literal of [double.toExponential(), double.toExponential(16)]) {
        expect(parseUntrustedJson(literal, 'It')).toBe(Number(literal))
      }
    }),
    { seed: 7, numRuns: 2000 },
  )
})

test('an amount of up to 16 digits is a number only if it is encoded with the same digits', async () => {
  await fc.assert(
    fc.property(
      fc.bigInt(10n ** 12n, 10n ** 14n - 1n),
      fc.nat(9),
      fc.integer({ min: 1, max: 9 }),
      (units, tenths, hundredths) => {
        const literal = `${units}.${tenths}${hundredths}`
        const value = parseProviderJson(literal, 'It')
        expect(typeof value === 'string' ? value : toJson(value)).toBe(literal)
      },
    ),
    { seed: 7, numRuns: 2000 },
  )
})

test('stored text is never rejected', () => expect(parseJson('90071992547409.93')).toBe(90071992547409.94))
