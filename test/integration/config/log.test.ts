import { expect, test } from 'vitest'
import { createLog, type LogAttributes } from '../../../shared/model/log.ts'

function formatLogLine(attributes: LogAttributes, message = 'm') {
  const lines: string[] = []
  createLog('info', (line) => lines.push(line)).info(message, attributes)
  expect(lines.join('')).toMatch(/^[^\n]+\n$/)
  return lines[0]!
}

test('levels below the threshold are dropped', () => {
  const levels: string[] = []
  const log = createLog('warn', (line) => levels.push(JSON.parse(line).level))
  for (const level of ['debug', 'info', 'warn', 'error'] as const) log[level]('m')
  expect(levels).toEqual(['WARN', 'ERROR'])
})

test('any attributes make one JSON line, and cannot forge its level or message', () => {
  const cycle: LogAttributes = {}
  cycle.self = cycle
  const line = formatLogLine({ big: 2n ** 64n, cycle, level: 'ERROR', message: 'forged' }, 'two\nlines')
  expect(JSON.parse(line)).toMatchObject({
    level: 'INFO',
    message: 'two\nlines',
    cycle: { self: expect.stringContaining('Circular') },
  })
  expect(line).toContain('"big":18446744073709551616')
  const unreadable = Object.defineProperty({}, 'x', { enumerable: true, get: () => JSON.parse('{') })
  expect(JSON.parse(formatLogLine({ unreadable })).attributes).toBe('[unreadable]')
})

test("an error shows its cause, and none of a driver's other fields", () => {
  const cause = Object.assign(new Error('refused'), { code: 'E1', command: ['card-4242'], toJSON: () => 'card-4242' })
  const error = new Error('failed', { cause })
  cause.cause = error
  const line = formatLogLine({ error })
  expect(JSON.parse(line).error).toMatchObject({ message: 'failed', cause: { message: 'refused', code: 'E1' } })
  expect(line).not.toContain('card-4242')
})

test('credentials are hidden in fields and in URLs', () => {
  const attributes = {
    headers: { Authorization: 'hunter2' },
    apiKey: 'hunter2',
    error: new Error('redis://u:hunter2@host'),
  }
  expect(formatLogLine(attributes)).not.toContain('hunter2')
})
