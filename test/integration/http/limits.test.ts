import { afterAll, beforeAll, expect, test } from 'vitest'
import { type Functions, startFunctions } from './functions.ts'

let functions: Functions
let path: string
beforeAll(async () => {
  functions = await startFunctions()
  path = await functions.startAndWaitFor('success', 'echo')
})
afterAll(() => functions.stop())

const KiB = 1024
const MiB = KiB * KiB
const lambdaResponseBytes = 6 * MiB
/** Creates a string whose JSON is `bytes` long. */
const createString = (bytes: number) => 'x'.repeat(bytes - 2)
const createNestedArray = (depth: number) => JSON.parse('['.repeat(depth) + ']'.repeat(depth))
const start = (data: unknown, metadata?: unknown) => functions.post({ transactionType: 'echo', data, metadata })
const putSwitch = (json: unknown, name = 's', transactionPath = path) =>
  functions.call('PUT', `${transactionPath}/switches/${name}`, { json })
const abort = async (note: string) =>
  functions.call('POST', `${await functions.startAndWaitFor('stuck', 'failing')}/abort`, { json: { note } })

type Row = [string, limit: number, errorPattern: RegExp, send: (size: number) => ReturnType<Functions['call']>]

const rows: Row[] = [
  ['bytes of data', MiB, /1 MiB/, (count) => start(createString(count))],
  ['two-byte characters of data', MiB / 2 - 1, /1 MiB/, (count) => start('é'.repeat(count))],
  ['depth of data', 128, /128/, (count) => start(createNestedArray(count))],
  [
    'bytes of a body',
    4 * MiB,
    /4 MiB/,
    (count) => functions.post(undefined, { body: '{"transactionType":"echo"}'.padEnd(count) }),
  ],
  ['characters of an externalId', 256, /externalId.*256/, (count) => start({}, { externalId: '😀'.repeat(count) })],
  [
    'characters of a webhook',
    2048,
    /2048/,
    (count) => start({}, { webhook: 'http://127.0.0.1:9/'.padEnd(count, 'x'), startAt: Date.now() + 1e9 }),
  ],
  ['days until startAt', 3653, /10 years/, (count) => start({}, { startAt: Date.now() + count * 86_400_000 - 60_000 })],
  ['bytes of a switch', 256 * KiB, /256 KiB/, (count) => putSwitch({ value: createString(count) })],
  ['depth of a switch', 128, /128/, (count) => putSwitch({ value: createNestedArray(count) })],
  ["characters of a switch's name", 128, /128/, (count) => putSwitch({ value: 1 }, 'n'.repeat(count))],
  ['characters of an eventId', 256, /eventId.*256/, (count) => putSwitch({ value: 1, eventId: 'e'.repeat(count) })],
  ['characters of a note', 4096, /note.*4096/, (count) => abort('n'.repeat(count))],
  ['seconds of a long poll', 25, /timeout.*25/, (count) => functions.call('GET', `${path}?poll=long&timeout=${count}`)],
  ['rows of a list', 200, /limit.*200/, (count) => functions.call('GET', `/v1/transactions?limit=${count}`)],
]

test.for(rows)('%s: %i is accepted, and one more is rejected with the limit', async ([, limit, errorPattern, send]) => {
  const accepted = await send(limit)
  expect(accepted.status, accepted.body.detail).toBeLessThan(300)
  const rejected = await send(limit + 1)
  expect([400, 413]).toContain(rejected.status)
  expect(rejected.body.detail).toMatch(errorPattern)
})

test('a transaction accepts 256 switches and no more', async () => {
  const transactionPath = await functions.startAndWaitFor('sleeping', 'confirm')
  const responses = await Promise.all(
    Array.from({ length: 256 }, (_, count) => putSwitch({ value: count }, `s${count}`, transactionPath)),
  )
  expect(new Set(responses.map((response) => response.status))).toEqual(new Set([200]))
  expect((await putSwitch({ value: 1 }, 'extra', transactionPath)).body).toMatchObject({
    status: 400,
    detail: expect.stringContaining('256'),
  })
  expect((await putSwitch({ value: 'changed' }, 's0', transactionPath)).body.changed).toBe(true)
})

/** Creates a string of quotes, which are escaped in the response and again when Lambda encodes the response. */
const createQuotes = (bytes: number) => '"'.repeat(bytes / 2 - 1)

async function getWithinLambdaLimit(target: string) {
  const { status, body, response } = await functions.call('GET', target)
  expect(status, body.detail).toBe(200)
  expect(Buffer.byteLength(JSON.stringify(response))).toBeLessThan(lambdaResponseBytes)
  return body
}

test("a state of the largest values is paginated completely, each page within Lambda's limit", async () => {
  const transactionPath = await functions.startAndWaitFor('success', 'transfer', createQuotes(MiB))
  for (let count = 0; count < 8; count++)
    await putSwitch({ value: createQuotes(256 * KiB) }, `big${count}`, transactionPath)
  const received: number[] = []
  for (let from = 0; from !== null;) {
    const page = await getWithinLambdaLimit(`${transactionPath}/state?flowFrom=${from}`)
    received.push(...page.flow.map((entry: { i: number }) => entry.i))
    const nulled = Object.keys(page.switches).filter((name) => page.switches[name].value === null)
    expect(new Set(page.omitted)).toEqual(new Set(nulled.map((name) => `switches.${name}.value`)))
    from = page.flowNext
  }
  expect(received.length).toBeGreaterThanOrEqual(5)
  expect(received).toEqual(received.map((_, i) => i))
})

test("a list of the largest results is paginated completely, each page within Lambda's limit", async () => {
  const from = Date.now()
  const paths = []
  for (let count = 0; count < 6; count++)
    paths.unshift(await functions.startAndWaitFor('success', 'echo', createQuotes(MiB - 2048)))
  const received: string[] = []
  for (let cursor = ''; cursor !== null;) {
    const page = await getWithinLambdaLimit(`/v1/transactions?from=${from}${cursor && `&cursor=${cursor}`}`)
    received.push(...page.transactions.map((summary: any) => `/v1/transactions/${summary.metadata.txId}`))
    cursor = page.cursor
  }
  expect(received).toEqual(paths)
})
