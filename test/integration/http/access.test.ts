import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { responseSchemas } from '../../../functions/http/response-schemas.ts'
import { operations } from '../../../functions/http/openapi.ts'
import { routes } from '../../../functions/routes.ts'
import { createHandler as createStart } from '../../../functions/start.ts'
import { startListener } from '../../e2e/listener.ts'
import { waitUntil } from '../../support/wait-until.ts'
import { gateways, createHttpApiEvent, createLambdaContext } from './events.ts'
import { parseResponse, type Functions, keys, startFunctions } from './functions.ts'

let functions: Functions
const receiver = await startListener((_, response) => response.end())
beforeAll(async () => void (functions = await startFunctions()))
afterAll(() => Promise.all([functions.stop(), receiver.stop()]))

const prepareSleeping =
  (pathSuffix = '', type = 'confirm') =>
  async () =>
    (await functions.startAndWaitFor('sleeping', type)) + pathSuffix
const prepareStuck = (pathSuffix: string) => async () =>
  (await functions.startAndWaitFor('stuck', 'failing')) + pathSuffix
const prepareKey = async () =>
  `/v1/keys/${(await functions.call('POST', '/v1/keys', { json: { owner: 'x' } })).body.id}`
async function prepareDelivered() {
  const path = await functions.startAndWaitFor('success', 'echo', {}, { webhook: receiver.url })
  await waitUntil(
    'delivered',
    async () => (await functions.call('GET', `${path}/state`)).body.webhook.status === 'delivered',
  )
  return `${path}/redeliver`
}

type Row = [keyof typeof operations, string, expected: [number, number, number], (() => Promise<string>)?, unknown?]

/** `expected` has the HTTP statuses for the owner's key, another owner's key and an operator key. */
const rows: Row[] = [
  ['start', '', [202, 202, 403], undefined, { transactionType: 'confirm' }],
  [
    'startBatch',
    '',
    [200, 200, 403],
    undefined,
    { transactions: [{ transactionType: 'echo', metadata: { externalId: 'a' } }, {}] },
  ],
  ['list', '', [200, 200, 200]],
  ['list', 'of a named owner', [200, 403, 200], async () => '/v1/transactions?owner=acme'],
  ['status', '', [200, 404, 200], prepareSleeping()],
  ['status', 'by long poll', [200, 404, 200], prepareSleeping('?poll=long&after=0')],
  ['state', '', [403, 403, 200], prepareSleeping('/state')],
  ['getSwitch', 'in clientSwitches', [200, 404, 200], prepareSleeping('/switches/code')],
  ['getSwitch', 'of any other name', [403, 404, 200], prepareSleeping('/switches/psp%3Apaid')],
  ['setSwitch', 'in clientSwitches', [200, 404, 200], prepareSleeping('/switches/code'), { value: '1' }],
  ['setSwitch', 'of any other name', [403, 404, 200], prepareSleeping('/switches/psp%3Apaid'), { value: true }],
  ['sendEvent', 'in clientEvents', [200, 404, 200], prepareSleeping('/events/note'), { value: null }],
  ['sendEvent', 'of any other name', [403, 404, 200], prepareSleeping('/events/code'), { value: 1 }],
  ['pause', '', [403, 403, 200], undefined, { transactionType: 'delay' }],
  ['unpause', '', [403, 403, 200], undefined, { transactionType: 'delay' }],
  ['cancel', 'where cancellable', [200, 404, 200], prepareSleeping('/cancel', 'order')],
  ['cancel', 'elsewhere', [403, 404, 200], prepareSleeping('/cancel')],
  ['wake', '', [403, 403, 200], prepareSleeping('/wake')],
  ['resume', '', [403, 403, 200], prepareStuck('/resume')],
  ['skip', '', [403, 403, 200], prepareStuck('/skip'), { note: 'completed manually' }],
  ['abort', '', [403, 403, 200], prepareStuck('/abort'), { note: 'resolved manually' }],
  ['redeliver', '', [403, 403, 200], prepareDelivered],
  ['webhookSecret', '', [200, 200, 403]],
  ['createKey', '', [403, 403, 201], undefined, { owner: 'acme' }],
  ['listKeys', '', [403, 403, 200]],
  ['revokeKey', '', [403, 403, 200], prepareKey],
  ['listUnhandledEvents', '', [403, 403, 200]],
  ['stats', '', [403, 403, 200]],
]

test('every route that needs a key is in the table', () => {
  const protectedRoutes = Object.entries(routes).filter(([, route]) => route.access !== 'none')
  expect(new Set(rows.map(([operation]) => operation))).toEqual(
    new Set(protectedRoutes.map(([operation]) => operation)),
  )
})

describe.each(Object.entries(gateways))('through a %s', (_, gateway) => {
  test.concurrent.for(rows)(
    '%s %s',
    async ([operation, , [ownerStatus, otherOwnerStatus, operator], prepare, json]) => {
      const { method, path } = routes[operation]
      const callers = [
        [null, 401],
        ['unknown-key', 401],
        [keys.globex, otherOwnerStatus],
        [keys.acme, ownerStatus],
        [keys.oncall, operator],
        [keys.root, operator],
      ] as const
      let target: string | undefined
      for (const [key, expected] of callers) {
        target ??= (await prepare?.()) ?? path
        const { status, body, headers } = await functions.call(method, target, { key, json, gateway })
        expect(status, `with ${key}: ${body.detail}`).toBe(expected)
        expect(headers['content-type']).toBe(status < 300 ? 'application/json' : 'application/problem+json')
        expect(
          responseSchemas[status < 300 ? operations[operation].response! : 'Problem'].safeParse(body).error,
        ).toBeUndefined()
        if (status < 300 && method !== 'GET') target = undefined
      }
    },
  )

  test('an externalId is looked up within one owner', async () => {
    const externalId = `a/b +%é ${gateway.name}`
    const path = await functions.startAndWaitFor('success', 'echo', {}, { externalId })
    const findByExternalId = async (key: string, extraQuery = '') => {
      const target = `/v1/transactions/external?externalId=${encodeURIComponent(externalId)}${extraQuery}`
      const { body } = await functions.call('GET', target, { key, gateway })
      return body.code ?? `/v1/transactions/${body.metadata.txId}`
    }
    expect(await findByExternalId(keys.acme)).toBe(path)
    expect(await findByExternalId(keys.root, '&owner=acme')).toBe(path)
    expect(await findByExternalId(keys.globex)).toBe('not_found')
    expect(await findByExternalId(keys.globex, '&owner=acme')).toBe('not_found')
    expect(await findByExternalId(keys.root)).toBe('invalid_request')
  })

  test('an unmatched route is 404 or 405, and health needs no key', async () => {
    const call = (method: string, target: string) => functions.call(method, target, { key: null, gateway })
    expect((await call('GET', '/v1/health')).body).toEqual({ status: 'ok' })
    expect((await call('HEAD', '/v1/health/')).status).toBe(200)
    expect((await call('GET', '/v1/transaction')).body.code).toBe('not_found')
    expect((await call('POST', '/webhooks/nobody')).body.code).toBe('not_found')
    expect(await call('POST', '/v1/transactions/x/switches/y')).toMatchObject({
      status: 405,
      headers: { allow: 'GET, PUT' },
    })
  })
})

test("a list never contains another owner's transactions, with any filter", async () => {
  await functions.startAndWaitFor('sleeping', 'charge', { chargeId: 'private' }, { externalId: 'private' })
  for (const filter of ['externalId=private', 'reference=psp:private', 'transactionType=charge']) {
    const countMatches = async (key: string) =>
      (await functions.call('GET', `/v1/transactions?${filter}`, { key })).body.transactions.length
    expect(await countMatches(keys.acme), `acme with ${filter}`).toBe(1)
    expect(await countMatches(keys.globex), `globex with ${filter}`).toBe(0)
  }
})

test('an operator starts for an owner only if that is enabled, and a client never for another', async () => {
  const createRequest = (key: string) => ({
    headers: { authorization: `Bearer ${key}` },
    body: '{"transactionType":"echo"}',
  })
  const start = async (allowed: string, key: string, query: string) => {
    const handler = createStart({ ...functions.host, env: { ...functions.host.env, TXYARD_OPERATOR_START: allowed } })
    const event = createHttpApiEvent({ method: 'POST', target: `/v1/transactions${query}`, ...createRequest(key) })
    const { body } = parseResponse(await handler(event, createLambdaContext()))
    return body.code ?? body.metadata.owner
  }
  expect(await start('true', keys.root, '?owner=acme')).toBe('acme')
  expect(await start('true', keys.root, '')).toBe('forbidden')
  expect(await start('true', keys.globex, '?owner=acme')).toBe('forbidden')
  expect(await start('', keys.root, '?owner=acme')).toBe('forbidden')
  expect((await functions.call('GET', '/v1/stats')).body.operatorStart).toBe(false)
})

test('a key is shown once, and an operator key is never created by omitting the owner', async () => {
  const { key } = (await functions.call('POST', '/v1/keys', { json: { owner: 'initech' } })).body
  const listed = await functions.call('GET', '/v1/keys')
  expect(listed.text).toContain('initech')
  expect(listed.text).not.toMatch(new RegExp(`${key}|[0-9a-f]{64}`))
  for (const json of [{}, { owner: null }, { name: 'x' }, { owner: 'acme', operator: true }, { operator: 'false' }]) {
    expect((await functions.call('POST', '/v1/keys', { json })).status).toBe(400)
  }
})
