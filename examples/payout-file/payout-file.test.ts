import { mkdtempDisposable, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { testApp, type TestApp } from 'txyard/testing'
import { afterEach, beforeEach, expect, test, vi } from 'vitest'
import app from './app.ts'
import { closedIban, ledger } from './fake-provider.ts'
import { importPayoutFile } from './import-file.ts'

const owner = 'payroll'
let engine: TestApp<typeof app>

beforeEach(async () => {
  ledger.clear()
  engine = await testApp(app)
})
afterEach(() => engine.close())

function createLine(index: number, overrides = {}) {
  return JSON.stringify({ payoutId: `P-${index}`, iban: `DE${index}`, amount: 100, ...overrides })
}

/** Imports a file of `lines`, waits for its payouts, and returns the lines that were not started. */
async function importLines(lines: string[]) {
  await using directory = await mkdtempDisposable(join(tmpdir(), 'payout-file-'))
  const path = join(directory.path, 'payouts.jsonl')
  await writeFile(path, lines.join('\n'))
  const errors = await Array.fromAsync(importPayoutFile(engine, owner, path))
  await engine.idle()
  return errors
}

test('a second import completes an interrupted one, and each of 2,500 rows is paid once', async () => {
  const lines = Array.from({ length: 2500 }, (_, index) => createLine(index))
  const startBatch = engine.startBatch.bind(engine)
  vi.spyOn(engine, 'startBatch')
    .mockImplementationOnce(startBatch)
    .mockImplementationOnce(async (requests) => {
      await startBatch(requests.slice(0, 300))
      throw new Error('The connection was reset')
    })
  await expect(importLines(lines)).rejects.toThrow('The connection was reset')
  await engine.idle()
  expect(ledger.size).toBe(1300)

  expect(await importLines(lines)).toEqual([])
  expect(ledger.size).toBe(2500)
  expect(new Set(ledger.values().map(({ iban }) => iban)).size).toBe(2500)
})

test('invalid lines and a rejected transfer do not stop the other rows', async () => {
  const lines = ['{', createLine(1, { amount: -1 }), '', createLine(2, { iban: closedIban }), createLine(3)]

  expect(await importLines(lines)).toMatchObject([
    { lineNumber: 1, code: 'invalid_input' },
    { lineNumber: 2, code: 'invalid_input' },
  ])
  expect([...ledger.values()]).toEqual([{ iban: 'DE3', amount: 100 }])
  expect((await engine.list({ owner, status: 'failed' })).transactions).toMatchObject([
    { metadata: { externalId: 'P-2' } },
  ])
})

test('a row that was edited after its import is reported, and not paid again', async () => {
  await importLines([createLine(1)])

  expect(await importLines([createLine(1, { amount: 200 })])).toMatchObject([
    { lineNumber: 1, code: 'external_id_conflict' },
  ])
  expect([...ledger.values()]).toEqual([{ iban: 'DE1', amount: 100 }])
})
