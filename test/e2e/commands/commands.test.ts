import { execFile } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { packageRoot } from '../../../cli/package.ts'
import type { State } from '../../../shared/client/index.ts'
import { startServer } from '../deployed/listen.ts'
import { removeDirectory, createTempDirectory } from '../../support/launch.ts'
import { type Fixture, startFixture } from './fixture.ts'

let fixture: Fixture
const project = createTempDirectory('commands')

beforeAll(async () => {
  fixture = await startFixture()
  symlinkSync(fixture.stack.dataDirectory, join(project, '.txyard'))
})
afterAll(() => Promise.all([fixture.stop(), removeDirectory(project)]))

/** Runs the CLI in a directory whose `.txyard` is the fixture's data directory. A string `line` is split at spaces. */
function runCli(line: string | string[], { stdin = '', env = {}, cwd = project } = {}) {
  const args = [join(packageRoot, 'dist/cli/main.js'), ...(typeof line === 'string' ? line.split(' ') : line)]
  const { promise, resolve } = Promise.withResolvers<{ code: number | null; out: string; err: string }>()
  const child = execFile(process.execPath, args, { cwd, env, maxBuffer: 2 ** 25 }, (_, out, err) =>
    resolve({ code: child.exitCode, out, err }),
  )
  child.stdin!.on('error', () => {}).end(stdin)
  return Object.assign(promise, { stdout: child.stdout! })
}

const parseJsonLines = (out: string) =>
  out
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))

test('a payment is started, found, woken and watched to its end, with no flag for the stack', async () => {
  const started = await runCli('start payment {"amount":12} --external-id INV/4711')
  const txId = /^tx-\w{40}/.exec(started.out)![0]
  await fixture.waitForStatus(txId, 'sleeping')

  const status = await runCli('status psp:acme:INV/4711')
  expect(status.out).toMatch(/^sleeping +Waiting for switch "decision" in psp\/confirm/)
  expect(status.out).toMatch(/ledger\/reserve +success/)

  const watching = runCli('watch INV/4711')
  await once(watching.stdout, 'data')
  expect((await runCli('switch INV/4711 decision {"paid":true}')).out).toBe(
    'Set decision, which woke the transaction\n',
  )
  const watched = await watching
  expect(watched.out).toMatch(/sleeping[^]*success +Succeeded · Paid\n{"decision":{"paid":true}}\n$/)
  expect(watched.code).toBe(0)
})

test('data from stdin or a UTF-16 file keeps its digits', async () => {
  const data = '{"id":12345678901234567890,"name":"Zoë"}'
  writeFileSync(join(project, 'data.json'), `\uFEFF${data}\r\n`, 'utf16le')
  expect((await runCli('start echo - --wait --json', { stdin: data })).out).toContain(`"data":${data}`)
  expect((await runCli('start echo --file data.json --wait --json')).out).toContain(`"data":${data}`)
})

test('an ambiguous switch value is rejected, and each explicit option sets it', async () => {
  const txId = await fixture.startTransaction('payment', 'sleeping')
  const [numberResult, booleanResult] = await Promise.all([
    runCli(`switch ${txId} otp 004711`),
    runCli(`switch ${txId} otp true`),
  ])
  expect(numberResult).toMatchObject({ code: 2, err: expect.stringMatching(/--text 004711[^]*--value 4711/) })
  expect(booleanResult).toMatchObject({ code: 2, err: expect.stringMatching(/--text true[^]*--value true/) })
  expect(await fixture.operator.getSwitch(txId, 'otp')).toBeUndefined()

  await Promise.all(['a --text 004711', 'b --value true', 'c approved'].map((rest) => runCli(`switch ${txId} ${rest}`)))
  const { switches } = await fixture.operator.state(txId)
  expect(switches).toMatchObject({ a: { value: '004711' }, b: { value: true }, c: { value: 'approved' } })
  expect((await runCli(`switch ${txId} a`)).out).toBe('"004711"\n')
  await runCli(`switch ${txId} a --delete`)
  expect(await fixture.operator.getSwitch(txId, 'a')).toBeUndefined()
})

test('a note that only repeats the headline is omitted', async () => {
  const txId = await fixture.startTransaction('payment', 'sleeping')
  await runCli(`cancel ${txId}`)
  await fixture.waitForStatus(txId, 'cancelled')
  expect((await runCli(`watch ${txId}`)).out).toMatch(/cancelled +Cancelled\n$/)
  expect((await runCli(`status ${txId}`)).out).toMatch(/^cancelled +Cancelled\nEnded/)
})

test('an externalId that two owners use requires --owner', async () => {
  const [acme, globex] = await Promise.all(
    ['acme', 'globex'].map((owner) => fixture.startTransaction('payment', 'sleeping', { owner, externalId: 'SHARED' })),
  )
  const rejected = await runCli('cancel SHARED')
  expect(rejected.code).toBe(2)
  expect(rejected.err).toContain(`${globex}  globex`)

  expect((await runCli('cancel SHARED --owner globex')).code).toBe(0)
  await fixture.waitForStatus(globex!, 'cancelled')
  expect((await runCli(`wake ${acme}`)).code).toBe(0)
  await fixture.waitForStatus(acme!, 'sleeping')
  await runCli(['abort', acme!, '--note', 'Resolved manually'])
  expect((await fixture.operator.status(acme!)).metadata).toMatchObject({
    status: 'aborted',
    completionNote: 'Resolved manually',
  })
})

test("control characters in users' text are escaped, and JSON output preserves the text", async () => {
  const note = 'a\u001b[2Jb\u009b31m\r\n\u202ec'
  const txId = await fixture.startTransaction('echo', 'success', { owner: 'escapes', data: { note } })
  const outputs = await Promise.all(
    [`status ${txId} --json`, `status ${txId}`, `watch ${txId}`, 'list --owner escapes'].map((line) => runCli(line)),
  )
  for (const { out } of outputs) {
    expect(out).toContain(String.raw`a\u001b[2Jb\u009b31m`)
    expect(out.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\p{Bidi_Control}]/u)
  }
  expect(JSON.parse(outputs[0]!.out).data).toEqual({ note })
})

test('status shows a flow too large for one response, and --full --json has every payload of it', async () => {
  const data = { text: 'x'.repeat(1500) }
  const txId = await fixture.startTransaction('long', 'success', { data })
  const [brief, full] = await Promise.all([runCli(`status ${txId}`), runCli(`status ${txId} --full --json`)])
  expect(brief.out).toContain('1,981 earlier rows omitted')
  const { flow } = JSON.parse(full.out) as State
  expect(flow.map(({ i, input }) => ({ i, input }))).toEqual(
    Array.from({ length: 2001 }, (_, i) => ({ i, input: data })),
  )
})

test('list pages through every match, and reports a truncated list', async () => {
  const parent = await fixture.startTransaction('batch', 'success', {
    data: { items: Array.from({ length: 230 }, () => ({})) },
  })
  const all = await runCli(`list --parent ${parent} --from 1h --all --json`)
  expect(new Set(parseJsonLines(all.out).map((summary) => summary.metadata.txId)).size).toBe(230)
  const some = await runCli(`list --parent ${parent} --limit 2`)
  expect(some.out).toMatch(/^TXID +EXTERNAL ID +STATUS.*\n(tx-\w+ +- +success +item +acme.*\n){2}$/)
  expect(some.err).toContain('the newest 2')
})

test('resume --all and redeliver --all act on what the filters match, and on nothing else', async () => {
  const stuck = await Promise.all(
    ['bulk', 'bulk', 'other'].map((owner) => fixture.startTransaction('payout', 'stuck', { owner })),
  )
  for (const txId of stuck) await fixture.operator.setSwitch(txId, 'fixed', true)
  const dryRun = await runCli('resume --all --owner bulk --dry-run')
  expect(dryRun.out.trim().split('\n').toSorted()).toEqual(stuck.slice(0, 2).toSorted())
  expect(await runCli('resume --all --owner bulk')).toMatchObject({ code: 0, out: 'Resumed 2 of 2 transactions\n' })
  await Promise.all(stuck.slice(0, 2).map((txId) => fixture.waitForStatus(txId, 'success')))

  const partialRun = await runCli(`resume ${stuck[0]} ${stuck[2]} --json`)
  expect(partialRun.code).toBe(1)
  expect(JSON.parse(partialRun.out)).toMatchObject({ done: [stuck[2]], failures: [{ txId: stuck[0] }] })

  const undelivered = await fixture.startWithFailedWebhook('bulk')
  fixture.receiver.status = 200
  expect(JSON.parse((await runCli('redeliver --all --json')).out).done).toEqual([undelivered])
  await fixture.waitForWebhookStatus(undelivered, 'delivered')
})

test.for([
  { flags: '', expected: { amount: 12 } },
  { flags: ' --output {"transferId":12345678901234567890}', expected: { transferId: 12345678901234567890n } },
  { flags: ' --output -', expected: { source: 'stdin' } },
])('skip$flags continues after the stuck step', async ({ flags, expected }) => {
  const txId = await fixture.startTransaction('payout', 'stuck', { data: { amount: 12 } })
  const skipped = await runCli(`skip ${txId} --note paid-manually${flags}`, { stdin: '{"source":"stdin"}' })
  expect(skipped).toMatchObject({ code: 0, out: expect.stringContaining(`Step skipped:  ${txId}`) })
  await fixture.waitForStatus(txId, 'success')
  expect((await fixture.operator.status(txId)).data).toEqual(expected)
  expect((await runCli(`status ${txId}`)).out).toMatch(/bank\/transfer +success.*paid-manually[^]*root skipped a step/)
})

test('unhandled-events lists, filters and limits provider events, and escapes their text', async () => {
  const txId = await fixture.sendLateEvents('psp', [{ id: 12345678901234567890n }, 'a\u009b31m'])
  await fixture.sendLateEvents('bank', ['paid'])
  const [table, all, limited, unmatched] = await Promise.all(
    ['--webhook psp', '--all --json', '--limit 1 --json', '--reason overwritten'].map((flags) =>
      runCli(`unhandled-events ${flags}`),
    ),
  )
  expect(table!.out).toMatch(new RegExp(`^TIME +WEBHOOK.*\n(\\S+ +psp +finished +${txId} +outcome +evt-\\d.*\n){2}$`))
  expect(table!.out).toContain('{"id":12345678901234567890}')
  expect(table!.out).toContain(String.raw`a\u009b31m`)
  expect(parseJsonLines(all!.out).map(({ webhook }) => webhook)).toEqual(['bank', 'psp', 'psp'])
  expect(parseJsonLines(limited!.out)).toMatchObject([{ webhook: 'bank', reason: 'finished', value: 'paid' }])
  expect(limited!.err).toContain('the newest 1')
  expect(unmatched).toEqual({ code: 0, out: '', err: 'No unhandled event matches.\n' })
})

test('a created key reaches a stack selected by URL, and can be revoked', async () => {
  await fixture.startTransaction('payment', 'sleeping', { owner: 'initech', externalId: 'MINE' })
  const created = await runCli('keys create --owner initech --name shop')
  const env = { TXYARD_URL: fixture.stack.url, TXYARD_API_KEY: created.out.trim() }
  expect((await runCli('status MINE', { env })).out).toMatch(/^sleeping\n[^]*owner +initech/)
  expect((await runCli('wake MINE', { env })).code).toBe(5)
  expect((await runCli('unhandled-events', { env })).code).toBe(5)

  const id = /^(\S+) +client +initech +shop/m.exec((await runCli('keys list')).out)![1]
  expect((await runCli(`keys revoke ${id}`)).code).toBe(0)
  expect((await runCli('keys list')).out).not.toContain(id)
})

test('the local key is never sent to another URL, and --data-dir overrides the environment', async () => {
  let requests = 0
  const other = await startServer(createServer((_, response) => response.writeHead(404).end(String(++requests))))
  const env = { TXYARD_URL: other.url, TXYARD_API_KEY: 'production' }
  expect(await runCli(`list --url ${other.url}`)).toMatchObject({ code: 2, err: expect.stringContaining('No key') })
  expect((await runCli('list --data-dir .txyard', { env })).code).toBe(0)
  expect(requests).toBe(0)
  expect((await runCli('list', { env })).code).toBe(6)
  other.close()
})

test('each outcome has its exit code and names its cause', async () => {
  const [sleepingTxId, failed] = await Promise.all([1, 2].map(() => fixture.startTransaction('payment', 'sleeping')))
  await fixture.operator.setSwitch(failed!, 'decision', false)
  const cases: [string, number, string][] = [
    ['start echo {amount:1}', 2, 'not valid JSON'],
    ['start echo --file missing.json', 2, 'Cannot read missing.json'],
    ['list --status paid', 2, 'Allowed choices'],
    ['list --from 2027-01-02T10:00', 2, 'with its zone'],
    ['unhandled-events --reason lost', 2, 'Allowed choices'],
    ['resume', 2, '--all'],
    [`cancel ${sleepingTxId} --owner globex`, 3, 'No transaction of globex'],
    ['status INV-0', 3, 'No transaction'],
    [`resume ${sleepingTxId}`, 4, 'sleeping'],
    [`skip ${sleepingTxId}`, 2, '--note'],
    [`skip ${sleepingTxId} --note paid --output {id:1}`, 2, '--output is not valid JSON'],
    [`skip ${sleepingTxId} --note paid --output 1 --file data.json`, 2, 'cannot both be given'],
    [`skip ${sleepingTxId} --note paid`, 4, 'sleeping'],
    [`watch ${failed}`, 7, 'Card declined'],
    ['start payout --wait', 8, 'The bank is down'],
    [`watch ${sleepingTxId} --timeout 100ms`, 9, 'still sleeping'],
  ]
  const results = await Promise.all(cases.map(([line]) => runCli(line)))
  expect(results.map(({ code, out, err }, index) => ({ line: cases[index]![0], code, output: out + err }))).toEqual(
    cases.map(([line, code, text]) => ({ line, code, output: expect.stringContaining(text) })),
  )

  const cwd = join(project, 'empty')
  mkdirSync(cwd)
  expect(await runCli('list', { cwd })).toMatchObject({ code: 2, err: expect.stringContaining('Run `txyard dev`') })
})

test('an event wakes a transaction once, and a pause delays its step', async () => {
  const txId = await fixture.startTransaction('shipping', 'sleeping')
  expect((await runCli(`status ${txId}`)).out).toMatch(/Waiting for event "shipment"/)
  expect((await runCli('pause --type shipping')).out).toMatch(/^Paused pipelines: shipping\n/)
  expect((await runCli(`event ${txId} shipment {"parcel":2} --event-id p2`)).out).toMatch(/woke the transaction/)
  expect((await runCli(`event ${txId} shipment {"parcel":2} --event-id p2`)).out).toMatch(/^Not sent/)
  await expect.poll(async () => (await runCli(`status ${txId}`)).out).toMatch(/Waiting until shipping is unpaused/)
  expect((await runCli('unpause --type shipping --json')).out).toBe('{"transactionTypes":[],"resources":[]}\n')
  expect((await runCli(`watch ${txId}`)).out).toMatch(/"id":"p2","value":{"parcel":2}.*"type":"operator"/)
  expect((await runCli('pause --resource misspelt')).code).toBe(3)
})

test('a batch file starts each line once, names the lines that it refuses, and is safe to run again', async () => {
  const lines = Array.from({ length: 1200 }, (_, index) => `{"id":${index},"name":"Zoë"}`)
  lines.splice(1, 0, '', '{"id":"big","amount":12345678901234567890}', '{"id":', '{"name":"No id"}', '{"id":0}')
  writeFileSync(join(project, 'rows.jsonl'), `\uFEFF${lines.join('\r\n')}`, 'utf16le')
  const first = await runCli('start row --batch rows.jsonl --external-id-field id')
  expect(first).toMatchObject({ code: 1, out: '1201 accepted, 3 refused\n' })
  expect(first.err).toMatch(/^Line 4: .*JSON[^]*Line 5: Its field "id"[^]*Line 6: This externalId started/m)
  const second = await runCli('start row --batch - --external-id-field id --json', { stdin: lines.join('\r') })
  const txIds = parseJsonLines(second.out).flatMap(({ txId }) => txId ?? [])
  expect(new Set(txIds).size).toBe(1201)
  expect(parseJsonLines((await runCli('list --type row --all --json')).out)).toHaveLength(1201)
  expect((await runCli(`watch ${txIds[1]}`)).out).toContain('12345678901234567890')
})

test('a batch stops early if its pipeline or its format is wrong', async () => {
  const rows = Array.from({ length: 3000 }, (_, index) => `{"id":${index}}`).join('\n')
  for (const [type, stdin] of [
    ['misspelt', rows],
    ['row', 'id,amount\n' + '1,2\n'.repeat(100)],
  ]) {
    const { code, err } = await runCli(`start ${type} --batch - --external-id-field id`, { stdin })
    expect(err).toMatch(/Stopped after 20 refused lines/)
    expect(code).toBe(2)
  }
  const array = await runCli('start row --batch - --external-id-field id', { stdin: '[\n  {"id":1}\n]' })
  expect(array).toMatchObject({ code: 2, err: expect.stringContaining('it is a JSON array') })
})

test("a provider's webhook starts a transaction once, and sends it an event", async () => {
  const post = (body) =>
    fetch(`${fixture.stack.url}/webhooks/psp`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(body),
    })
  const start = { owner: 'acme', transactionType: 'shipping', metadata: { externalId: 'dispute-1' } }
  const event = { owner: 'acme', externalId: 'dispute-1', event: 'shipment', value: 1, eventId: 'e1' }
  for (let count = 0; count < 2; count++) expect((await post([{ start }, event])).status).toBe(200)
  expect((await runCli('watch dispute-1')).out).toContain('"sender":{"type":"webhook","name":"psp"}')
  const response = await post({ start: { ...start, metadata: {} } })
  expect(await response.json()).toMatchObject({ status: 500, detail: expect.stringMatching(/externalId/) })
})
