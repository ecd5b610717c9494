import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { describe, expect, onTestFinished, test } from 'vitest'
import { testApp } from '../../../cli/testing/index.ts'
import type { App } from '../../../shared/definition/app.ts'
import { extractCodeBlocks } from '../../support/code-blocks.ts'
import { createTempDirectory, removeDirectory } from '../../support/servers.ts'
import type { FakeProvider } from './fake-provider.ts'

const readme = { pages: ['README.md'], appFile: 'README.ts' }
const guides = { pages: ['docs/pipelines.md', 'docs/webhooks.md'], appFile: 'app.ts' }
const order = { amount: 4200, card: 'tok_ok', iban: 'DE02120300000000202051' }

/** Imports the app that is printed in `pages`, with a new FakeProvider as its `psp`. */
async function importApp({ pages, appFile }: typeof readme) {
  const directory = createTempDirectory('guides')
  onTestFinished(() => removeDirectory(directory))
  extractCodeBlocks(pages, directory)
  const providerPath = JSON.stringify(join(import.meta.dirname, 'fake-provider.ts'))
  writeFileSync(
    join(directory, 'psp.ts'),
    `import { FakeProvider } from ${providerPath}\nexport const psp = new FakeProvider()\n`,
  )
  const provider: FakeProvider = (await import(join(directory, 'psp.ts'))).psp
  const app: App = (await import(join(directory, appFile))).default
  return { app, provider }
}

/** Resolves when the payment sleeps in its first step. */
async function startPayment(app: App) {
  const engine = await testApp(app)
  onTestFinished(() => engine.close())
  const { txId } = (await engine.start({ owner: 'acme', transactionType: 'payment', data: order })).metadata
  const getStatus = async () => (await engine.status(txId)).metadata.status
  await engine.idle()
  expect(await getStatus()).toBe('sleeping')
  return { engine, txId, getStatus }
}

describe.each([readme, guides])('the app in $pages', (source) => {
  test('a cancel while the charge step sleeps reverses the charge', async () => {
    const { app, provider } = await importApp(source)
    const { engine, txId, getStatus } = await startPayment(app)
    expect(provider.listEntries()).toEqual(['charge 4200'])

    await engine.cancel(txId)
    await engine.idle()
    expect(await getStatus()).toBe('cancelled')
    expect(provider.listEntries()).toEqual(['charge 4200', 'refund 4200'])
  })
})

test("the README's app charges once, although its step runs twice", async () => {
  const { app, provider } = await importApp(readme)
  const { engine, txId, getStatus } = await startPayment(app)
  await engine.setSwitch(txId, 'haveResult', { paid: true })
  await engine.idle()
  expect(await getStatus()).toBe('success')
  expect(provider.listEntries()).toEqual(['charge 4200'])
})

describe('the payment pipeline in docs/pipelines.md', () => {
  test('a cancel in the cooling-off period refunds the charge', async () => {
    const { app, provider } = await importApp(guides)
    const { engine, txId, getStatus } = await startPayment(app)
    const body = { type: 'charge.ended', eventId: 'e1', chargeId: provider.ledger[0]!.id, paid: true, sequence: 1 }
    expect((await engine.webhook('psp', { body, verify: false })).status).toBe(200)
    await engine.advance('1d')

    await engine.cancel(txId)
    await engine.idle()
    expect(await getStatus()).toBe('cancelled')
    expect(provider.listEntries()).toEqual(['charge 4200', 'refund 4200'])
    expect(provider.ledger[1]!.key, 'the key of rollback, not that of abandon').not.toBe(provider.ledger[0]!.key)
  })

  test("a bank that responds after the step's timeout is paid once", async () => {
    const { app, provider } = await importApp(guides)
    // A run's timeout does not follow the test clock, so it is shortened from 30 s.
    const timeoutMs = 200
    Object.assign(app.stepTypes.get('bank/transfer')!, { timeoutMs })
    let requestCount = 0
    provider.handleTransfer = (recordTransfer) => {
      requestCount++
      return sleep(5 * timeoutMs).then(recordTransfer)
    }
    const { engine, txId, getStatus } = await startPayment(app)
    await engine.setSwitch(txId, 'haveResult', { paid: true })
    await engine.advance('3d 10m')

    expect(await getStatus()).toBe('success')
    expect(JSON.stringify((await engine.state(txId)).flow)).toContain(`timed out after ${timeoutMs} ms`)
    expect(requestCount).toBe(1)
    expect(provider.listEntries()).toEqual(['charge 4200', 'transfer 4200'])
  })

  test('a bank that completes a transfer 35 s after the connection failed is paid once', async () => {
    const { app, provider } = await importApp(guides)
    const pendingTransfers: (() => unknown)[] = []
    provider.handleTransfer = async (recordTransfer) => {
      if (pendingTransfers.push(recordTransfer) === 1) throw new Error('read ECONNRESET')
      return recordTransfer()
    }
    const { engine, txId, getStatus } = await startPayment(app)
    await engine.setSwitch(txId, 'haveResult', { paid: true })
    await engine.advance('3d 35s')
    pendingTransfers[0]!()
    await engine.advance('10m')

    expect(await getStatus()).toBe('success')
    expect(provider.listEntries()).toEqual(['charge 4200', 'transfer 4200'])
  })
})
