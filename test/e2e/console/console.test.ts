import { createServer, request } from 'node:http'
import type { BrowserContextOptions, Page } from 'playwright-core'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { type Fixture, startFixture } from '../commands/fixture.ts'
import { startServer } from '../deployed/listen.ts'
import { waitUntil } from '../../support/wait-until.ts'
import { launchBrowser } from './browser.ts'

let fixture: Fixture
let browser: Awaited<ReturnType<typeof launchBrowser>>

beforeAll(async () => {
  ;[fixture, browser] = await Promise.all([startFixture(), launchBrowser()])
})
afterAll(() => Promise.all([browser.close(), fixture.stop()]))

const getButton = (page: Page, name: string | RegExp) => page.getByRole('button', { name, exact: true })
const getPanel = (page: Page, name: string) => page.getByRole('region', { name, exact: true })
const waitForPanelText = (page: Page, name: string, text: string | RegExp) =>
  getPanel(page, name).getByText(text).first().waitFor()

async function submitField(page: Page, label: string, text: string) {
  await page.getByLabel(label, { exact: true }).fill(text)
  await page.keyboard.press('Enter')
}

async function openSignedInPage(path: string, options?: BrowserContextOptions, base = fixture.stack.url) {
  const { page } = await browser.openPage(`${base}/console${path}`, options)
  await submitField(page, 'Operator key', fixture.stack.operatorKey)
  await page.getByRole('navigation').waitFor()
  return page
}

async function confirmAction(page: Page, triggerLabel: string, confirmLabel: string) {
  await getButton(page, triggerLabel).click()
  await page.getByRole('dialog').getByRole('button', { name: confirmLabel, exact: true }).click()
}

test('the policy is strict, and these tests detect a violation', async () => {
  const policy = (await fetch(`${fixture.stack.url}/console`)).headers.get('content-security-policy')
  expect(policy).toContain("default-src 'none'")
  expect(policy).not.toContain('unsafe')
  const { page, violations } = await browser.openPage(`${fixture.stack.url}/console`)
  await page.evaluate(`document.head.append(Object.assign(document.createElement('style'), { textContent: 'a{}' }))`)
  await waitUntil('the violation is reported', () => violations.length > 0)
  expect(violations.splice(0)).toEqual(['Policy violation: style-src-elem inline'])
})

test('only an operator key signs in, never appears in a URL, and stops working when revoked', async () => {
  const { id, key } = await fixture.operator.createKey({ operator: true, name: 'night-shift' })
  const { page } = await browser.openPage(`${fixture.stack.url}/console`)
  const urls: string[] = []
  page.on('request', (sentRequest) => urls.push(sentRequest.url()))
  await submitField(page, 'Operator key', 'wrong')
  await page.getByText('This key is invalid').waitFor()
  await submitField(page, 'Operator key', fixture.stack.keys.acme)
  await page.getByText('This is a client key').waitFor()
  await submitField(page, 'Operator key', ` ${key} `)
  await page.getByRole('heading', { name: 'Overview' }).waitFor()
  await page.reload()
  await page.getByRole('heading', { name: 'Overview' }).waitFor()
  expect(urls.join() + (await page.evaluate('JSON.stringify(localStorage) + document.cookie'))).not.toContain(key)

  await fixture.operator.revokeKey(id)
  await page.getByRole('link', { name: 'Transactions' }).click()
  await page.getByLabel('Operator key').waitFor()
  expect(await page.evaluate('sessionStorage.length')).toBe(0)
})

test('a payment is found by any of its ids, shows what it waits for, and is woken from its page', async () => {
  const txId = await fixture.startTransaction('payment', 'sleeping', { externalId: 'INV/47 11%+' })
  const page = await openSignedInPage('')
  for (const id of [' INV/47 11%+ ', 'psp:acme:INV/47 11%+', txId.toUpperCase()]) {
    await submitField(page, 'Find a transaction', 'nothing')
    await page.getByText('No transaction has the txId').waitFor()
    await submitField(page, 'Find a transaction', id)
    await waitForPanelText(page, 'Current status', 'Waiting for switch "decision" in psp/confirm')
    expect(page.url()).toBe(`${fixture.stack.url}/console/transactions/${txId}`)
  }

  await confirmAction(page, 'Wake', 'Wake transaction')
  await waitForPanelText(page, 'History', 'woke it')
  await waitForPanelText(page, 'Current status', 'Waiting for switch')
  await getButton(page, 'Set switch').click()
  const submit = page.getByRole('dialog').getByRole('button', { name: 'Set switch' })
  await page.getByLabel('Value, as JSON').fill('004711')
  await submit.click()
  await page.getByText('not valid JSON').waitFor()
  await page.getByLabel('Value, as JSON').fill('null')
  await submit.click()
  await page.getByText('nothing woke').waitFor()
  await page.getByLabel('Value, as JSON').fill('{"id": 12345678901234567890}')
  await submit.click()
  await waitForPanelText(page, 'Current status', 'Succeeded')
  await waitForPanelText(page, 'Data', '12345678901234567890')
  await waitForPanelText(page, 'History', 'set switch decision')
  expect((await fixture.operator.status(txId)).data).toEqual({ decision: { id: 12345678901234567890n } })
})

test('a page follows changes made elsewhere, rollbacks included, under a stage prefix', async () => {
  const proxy = createServer((incoming, response) => {
    if (!incoming.url!.startsWith('/prod/')) return void response.writeHead(403).end()
    const { method, headers } = incoming
    const forwarded = request(
      fixture.stack.url + incoming.url!.slice('/prod'.length),
      { method, headers },
      (upstream) => upstream.pipe(response.writeHead(upstream.statusCode!, upstream.headers)),
    )
    incoming.pipe(forwarded.on('error', () => response.destroy()))
  })
  const stage = await startServer(proxy)
  const txId = await fixture.startTransaction('payment', 'sleeping')
  const page = await openSignedInPage(`/transactions/${txId}`, {}, `${stage.url}/prod`)
  await waitForPanelText(page, 'Current status', 'Waiting for switch')
  await fixture.operator.setSwitch(txId, 'blocked', 'seen live')
  await waitForPanelText(page, 'Switches', 'seen live')
  await fixture.operator.setSwitch(txId, 'decision', false)
  await waitForPanelText(page, 'Current status', 'Waiting for switch "blocked" in the rollback of ledger/reserve')
  await fixture.operator.setSwitch(txId, 'blocked', null)
  await waitForPanelText(page, 'Current status', 'Failed in psp/confirm')
  await waitForPanelText(page, 'Current status', /Card declined.*1 step rolled back/)
  expect(await getPanel(page, 'Timeline').getByRole('img', { name: 'rolled back' }).count()).toBe(1)
  expect(await page.getByRole('link', { name: 'Stuck' }).getAttribute('href')).toBe('/prod/console/stuck')
  stage.close()
})

test('cancel and abort end a transaction', async () => {
  const [first, second] = await Promise.all([
    fixture.startTransaction('payment', 'sleeping'),
    fixture.startTransaction('payout', 'stuck'),
  ])
  const page = await openSignedInPage(`/transactions/${first}`)
  await confirmAction(page, 'Cancel', 'Cancel transaction')
  await waitForPanelText(page, 'Current status', 'Cancelled')
  await submitField(page, 'Find a transaction', second)
  await getButton(page, 'Abort').click()
  await page.getByRole('dialog').getByText('its unfinished children').waitFor()
  await submitField(page, 'Note, which the owner will see', 'Paid by cheque')
  await waitForPanelText(page, 'Current status', 'Paid by cheque')
  expect((await fixture.operator.status(second)).metadata.status).toBe('aborted')
})

test('skip continues after a stuck step, with the given output or with its input', async () => {
  const [withOutput, withoutOutput] = await Promise.all(
    [1, 2].map(() => fixture.startTransaction('payout', 'stuck', { data: { amount: 12 } })),
  )
  const page = await openSignedInPage(`/transactions/${withOutput}`)
  await getButton(page, 'Skip').click()
  await page.getByRole('dialog', { name: 'Skip bank/transfer?' }).waitFor()
  await page.getByLabel('Note').fill('Paid in the bank portal')
  await page.getByLabel('Output').fill('{transferId: 1}')
  await getButton(page, 'Skip step').click()
  await page.getByText('The output is not valid JSON').waitFor()
  await page.getByLabel('Output').fill('{"transferId": 12345678901234567890}')
  await getButton(page, 'Skip step').click()
  await waitForPanelText(page, 'Current status', 'Succeeded')
  await waitForPanelText(page, 'History', 'root skipped a step')
  expect(await getButton(page, 'Skip').count()).toBe(0)
  expect((await fixture.operator.status(withOutput!)).data).toEqual({ transferId: 12345678901234567890n })

  await submitField(page, 'Find a transaction', withoutOutput!)
  await getButton(page, 'Skip').click()
  await submitField(page, 'Note, which the owner may see', 'Paid by cheque')
  await waitForPanelText(page, 'Current status', 'Succeeded')
  expect((await fixture.operator.status(withoutOutput!)).data).toEqual({ amount: 12 })
})

test('skipping a stuck rollback asks for no output, and the transaction ends as failed', async () => {
  const txId = await fixture.startTransaction('order', 'stuck', { owner: 'rollbacks' })
  const page = await openSignedInPage(`/transactions/${txId}`)
  await getButton(page, 'Skip').click()
  const dialog = page.getByRole('dialog', { name: 'Skip the rollback of psp/charge?' })
  await dialog.waitFor()
  expect(await dialog.getByLabel('Output').count()).toBe(0)
  await submitField(page, 'Note, which the owner may see', 'Refunded manually')
  await waitForPanelText(page, 'Current status', /Out of stock.*1 step rolled back/)
  expect((await fixture.operator.status(txId)).metadata.status).toBe('failed')
})

test('HTML stays text wherever it is shown', async () => {
  const html = '"><img src=x onerror=alert(1)><script>alert(2)</script><a href="javascript:alert(3)" id=injected>'
  const data = { error: html, [html]: [html] }
  const [txId] = await Promise.all(
    ['acme', 'globex'].map((owner) => fixture.startTransaction('payout', 'stuck', { owner, externalId: html, data })),
  )
  await fixture.operator.setSwitch(txId!, 'remark', html)
  const page = await openSignedInPage('/stuck')
  const injected = page.locator('#injected, img[src=x], body script')
  await page.getByRole('link', { name: html }).first().waitFor()
  expect(await injected.count()).toBe(0)

  await submitField(page, 'Find a transaction', html)
  await page.getByText('2 transactions match').waitFor()
  await page.getByRole('row', { name: 'acme' }).getByRole('link').click()
  await getButton(page, /bank\/transfer/).click()
  await waitForPanelText(page, 'Current status', html)
  await waitForPanelText(page, 'Timeline', html)
  for (const name of ['Data', 'Switches']) await waitForPanelText(page, name, JSON.stringify(html))
  expect(await page.title()).toBe(`${html} · txyard`)
  expect(await injected.count()).toBe(0)
})

test('stuck transactions are resumed by selection or by filter, and failed webhooks redelivered', async () => {
  const stuck = await Promise.all(
    ['B1', 'B2', 'B3'].map((externalId) => fixture.startTransaction('payout', 'stuck', { owner: 'bulk', externalId })),
  )
  const unmatchedTxId = await fixture.startTransaction('payout', 'stuck')
  for (const txId of [...stuck, unmatchedTxId]) await fixture.operator.setSwitch(txId, 'fixed', true)
  const page = await openSignedInPage('/stuck')
  await submitField(page, 'Owner', 'bulk')
  await page.getByLabel('Select B1').click()
  await confirmAction(page, 'Resume 1 selected', 'Resume 1 transaction')
  await page.getByText('Resumed 1 of 1').waitFor()
  await getButton(page, 'Close').click()
  await confirmAction(page, 'Resume all', 'Resume 2 transactions')
  await Promise.all(stuck.map((txId) => fixture.waitForStatus(txId, 'success')))
  await getButton(page, 'Close').click()
  expect((await fixture.operator.status(unmatchedTxId)).metadata.status).toBe('stuck')

  const undelivered = await fixture.startWithFailedWebhook('bulk')
  fixture.receiver.status = 200
  await page.getByRole('link', { name: 'Failed webhooks' }).click()
  await confirmAction(page, 'Redeliver all', 'Redeliver 1 transaction')
  await getButton(page, 'Close').click()
  await submitField(page, 'Find a transaction', undelivered)
  await waitForPanelText(page, 'Result webhook', 'delivered')
  await waitForPanelText(page, 'History', 'redelivered the webhook')
})

test('unhandled events are paginated and filtered, stay text, and link to their transaction', async () => {
  const html = '<img src=x onerror=alert(1) id=injected>'
  await fixture.sendLateEvents(
    'psp',
    Array.from({ length: 51 }, (_, index) => index),
  )
  const txId = await fixture.sendLateEvents('bank', [{ html, id: 12345678901234567890n }], html)
  const page = await openSignedInPage('')
  await page.getByRole('link', { name: 'Unhandled events' }).click()
  const rows = getButton(page, /finished/)
  await expect.poll(() => rows.count()).toBe(50)
  await getButton(page, 'Older').click()
  await expect.poll(() => rows.count()).toBe(2)

  await page.getByLabel('Reason', { exact: true }).selectOption('overwritten')
  await page.getByText('No event matches').waitFor()
  await getButton(page, 'Clear').click()
  await submitField(page, 'Webhook', 'bank')
  await expect.poll(() => rows.count()).toBe(1)
  await rows.getByText(html).click()
  const value = page.getByRole('group', { name: 'Value for outcome' })
  await value.getByText('12345678901234567890').waitFor()
  await value.getByText(html).waitFor()
  expect(await page.locator('#injected').count()).toBe(0)
  await page.getByRole('link', { name: /^tx-/ }).click()
  expect(page.url()).toBe(`${fixture.stack.url}/console/transactions/${txId}`)
})

test('the form starts a transaction, whose children link to it and which the overview counts', async () => {
  const page = await openSignedInPage('/start')
  await page.getByLabel('Type').selectOption('batch')
  await page.getByLabel('Data, as JSON').fill(JSON.stringify({ items: Array.from({ length: 12 }, () => ({})) }))
  await getButton(page, 'Start transaction').click()
  await waitForPanelText(page, 'Current status', 'Succeeded')
  const parent = page.url()
  await getButton(page, 'Older').click()
  await waitForPanelText(page, 'Children', 'Page 2')
  await expect.poll(() => getPanel(page, 'Children').locator('tbody tr').count()).toBe(2)
  await getPanel(page, 'Children').locator('tbody a').first().click()
  await getPanel(page, 'Details').getByRole('link', { name: /^tx-/ }).click()
  expect(page.url()).toBe(parent)

  await page.getByRole('link', { name: 'Overview' }).click()
  await page.getByLabel('Pipeline', { exact: true }).selectOption('batch')
  await getPanel(page, 'Pipelines')
    .getByRole('row', { name: /^batch master 1 1 0 0.0%/ })
    .waitFor()
  await getPanel(page, 'Throughput per minute').locator('.recharts-bar-rectangle path').waitFor()
})

test('a 1 MiB payload that passes through 2,000 steps renders few elements, and all of it is accessible', async () => {
  const data = { text: 'x'.repeat(500_000), rows: Array.from({ length: 40_000 }, (_, n) => ({ n })) }
  const txId = await fixture.startTransaction('long', 'success', { data })
  const page = await openSignedInPage(`/transactions/${txId}`)
  const input = page.getByRole('group', { name: 'Input', exact: true })
  await input.getByRole('button', { name: '40,000 items' }).click()
  await input.getByRole('button', { name: '39,900 more' }).click()
  await input.getByRole('button', { name: '39,400 more' }).waitFor()

  await getButton(page, /pass/).last().click()
  await page.getByRole('group', { name: 'Step output' }).getByText('499,600 more characters').waitFor()
  await waitForPanelText(page, 'Timeline', /to (2,0\d\d) of \1/)
  await getButton(page, 'First').click()
  await waitForPanelText(page, 'Timeline', /^1 to 50 of/)
  expect(await page.locator('*').count()).toBeLessThan(3000)
  await page.getByLabel('Filter steps').fill('thousand')
  await expect.poll(() => getPanel(page, 'Timeline').getByText('thousand').count()).toBe(2)
})

test('no page scrolls horizontally on a phone, where the dark appearance follows the system', async () => {
  const txId = await fixture.startTransaction('payout', 'stuck', { externalId: 'W'.repeat(256) })
  await fixture.sendLateEvents('bank', ['paid'], 'M'.repeat(256))
  const page = await openSignedInPage('', { viewport: { width: 360, height: 740 }, colorScheme: 'dark' })
  for (const [path, expectedText] of [
    ['', 'Queues'],
    ['/stuck', 'WWW'],
    [`/transactions/${txId}`, 'Timeline'],
    ['/unhandled-events', 'MMM'],
    ['/start', 'Owner'],
  ]) {
    await page.goto(`${fixture.stack.url}/console${path}`)
    await page.getByText(expectedText!).first().waitFor()
    expect(await page.evaluate('document.documentElement.scrollWidth'), `width of /console${path}`).toBe(360)
  }
  expect(await page.locator('.radix-themes.dark').count()).toBe(1)
})
