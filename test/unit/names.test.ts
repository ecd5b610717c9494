import { expect, test } from 'vitest'
import { LimitError } from '../../shared/model/errors.ts'
import { checkId, checkOwner, checkSwitchName, toId } from '../../shared/model/names.ts'

test('an id is 1 to 256 printable characters', () => {
  for (const id of ['INV/4711 ü', '😀'.repeat(256)]) expect(checkId(id, 'externalId')).toBe(id)
  expect(() => checkId('x'.repeat(257), 'externalId')).toThrow(LimitError)
  for (const id of ['', 'a\n', 'a\0', 'a\x85', '\ud83d', 7, undefined])
    expect(() => checkId(id, 'externalId')).toThrow('externalId')
})

test('an integer is converted to a string, unless it may have been rounded', () => {
  expect(toId(4711, 'id')).toBe('4711')
  expect(toId(2n ** 64n, 'id')).toBe('18446744073709551616')
  for (const id of [1.5, 2 ** 53, NaN]) expect(() => toId(id, 'id')).toThrow('id must be')
})

test('switch names and owners are limited to their character sets', () => {
  expect(checkSwitchName('psp:have_result-1.x')).toBe('psp:have_result-1.x')
  expect(checkOwner('ops@acme.example')).toBe('ops@acme.example')
  for (const name of ['', 'a b', 'a\n', '{a}', 'é', 'x'.repeat(129), 1]) {
    expect(() => checkSwitchName(name)).toThrow('1 to 128')
    expect(() => checkOwner(name)).toThrow('1 to 128')
  }
})
