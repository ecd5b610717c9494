import { afterAll, beforeAll, expect, test } from 'vitest'
import { responseSchemas } from '../../../functions/http/response-schemas.ts'
import type { UnhandledEventPage, UnhandledReason } from '../../../shared/model/requests.ts'
import { saveUnhandledEvent } from '../../../shared/operations/unhandled-events.ts'
import { type Functions, startFunctions } from './functions.ts'

let functions: Functions

async function saveEvent(
  eventId: string,
  webhook: string,
  reason: UnhandledReason,
  value: unknown = 9007199254740993n,
) {
  const event = {
    webhook,
    reference: 'psp:1',
    switch: 'outcome',
    value,
    eventId,
    receivedTime: new Date().toISOString(),
  }
  await saveUnhandledEvent(functions.host.engine!, { id: eventId, event, reason, unhandledTime: Date.now() })
}

beforeAll(async () => {
  functions = await startFunctions()
  await saveEvent('first', 'psp', 'notFound')
  await saveEvent('second', 'bank', 'unread')
  await saveEvent('third', 'psp', 'unread')
})
afterAll(() => functions.stop())

const listEvents = (query: string) => functions.call('GET', `/v1/unhandled-events?${query}`)
const getEventIds = ({ events }: UnhandledEventPage) => events.map(({ eventId }) => eventId)

test.for([
  { query: 'webhook=psp', expected: ['third', 'first'] },
  { query: 'reason=unread', expected: ['third', 'second'] },
  { query: 'webhook=psp&reason=notFound', expected: ['first'] },
  { query: 'webhook=other', expected: [] },
])('$query selects $expected', async ({ query, expected }) => {
  expect(getEventIds((await listEvents(query)).body)).toEqual(expected)
})

test('the cursor continues after the previous page, and events match the documented schema', async () => {
  const firstPage = (await listEvents('webhook=psp&limit=1')).body
  const secondPage = (await listEvents(`webhook=psp&limit=1&cursor=${firstPage.cursor}`)).body
  expect(firstPage.events).toMatchObject([{ eventId: 'third', reason: 'unread', value: 9007199254740993n }])
  expect(secondPage).toMatchObject({ events: [{ eventId: 'first' }], cursor: null })
  expect(responseSchemas.UnhandledEventPage.parse(firstPage)).toEqual(firstPage)
})

test.for([
  { query: 'reason=lost', cause: /reason must be one of.*"lost"/ },
  { query: 'cursor=nonsense', cause: /cursor/ },
  { query: 'limit=201', cause: /limit.*200/ },
  { query: 'owner=acme', cause: /"owner"/ },
])('$query is rejected with its cause', async ({ query, cause }) => {
  expect((await listEvents(query)).body).toMatchObject({ status: 400, detail: expect.stringMatching(cause) })
})

test("a list of the largest events is paginated completely, each page within Lambda's limit", async () => {
  const eventIds = Array.from({ length: 25 }, (_, index) => `large-${index}`)
  for (const eventId of eventIds) await saveEvent(eventId, 'large', 'rejected', '"'.repeat(128 * 1024 - 1))
  const receivedIds: string[] = []
  for (let cursor = ''; cursor !== null;) {
    const { body, response } = await listEvents(`webhook=large${cursor && `&cursor=${cursor}`}`)
    expect(Buffer.byteLength(JSON.stringify(response))).toBeLessThan(6 * 2 ** 20)
    receivedIds.push(...getEventIds(body))
    cursor = body.cursor
  }
  expect(receivedIds).toEqual(eventIds.toReversed())
})
