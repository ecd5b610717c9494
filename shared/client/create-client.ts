import type { App } from '../definition/app.ts'
import type { SwitchDefinition } from '../definition/define-message.ts'
import { unwrapName } from '../model/names.ts'
import { isFinal, type Summary } from '../model/views.ts'
import { formatValue } from '../model/format-value.ts'
import type { KeyInfo } from './responses.ts'
import type { Client, RequestOptions, TransactionId } from './client.ts'
import { type ApiRequest, type ClientOptions, type Query, createTransport } from './transport.ts'

/** Rejects an empty or dot segment, which would make the URL resolve to a different route. */
function encodeSegment(value: unknown, label: string): string {
  if (typeof value === 'string' && !/^\.{0,2}$/.test(value)) return encodeURIComponent(value)
  throw new TypeError(`${label} cannot be ${formatValue(value)}`)
}

function getTransactionTarget(
  id: TransactionId,
  pathSuffix = '',
  query: Query = {},
): Pick<ApiRequest, 'path' | 'query'> {
  if (typeof id !== 'object') return { path: `/v1/transactions/${encodeSegment(id, 'A txId')}${pathSuffix}`, query }
  return {
    path: `/v1/transactions/external${pathSuffix}`,
    query: { ...query, externalId: id.externalId, owner: id.owner },
  }
}

function getSwitchTarget(id: TransactionId, name: string | SwitchDefinition): Pick<ApiRequest, 'path' | 'query'> {
  return getTransactionTarget(id, `/switches/${encodeSegment(unwrapName(name, 'switch'), "A switch's name")}`)
}

/** Returns true if the transaction makes no further progress without an operator. */
export function isFinalOrStuck({ metadata: { status } }: Summary): boolean {
  return status === 'stuck' || isFinal(status)
}

/** `createClient<typeof app>(...)` types each pipeline's input and output. Import the app as a type only. */
export function createClient<A extends App = App>(clientOptions: ClientOptions): Client<A> {
  const send = createTransport(clientOptions)
  const get = <Body>(path: string, { signal }: RequestOptions = {}): Promise<Body> =>
    send({ method: 'GET', path, signal })
  const createActionMethod =
    (name: string) =>
    async (id: TransactionId, { signal }: RequestOptions = {}): Promise<Summary> =>
      send({ method: 'POST', ...getTransactionTarget(id, `/${name}`), signal })

  return {
    start: async ({ owner, ...body }, { signal, traceparent } = {}) =>
      send({
        method: 'POST',
        path: '/v1/transactions',
        query: { owner },
        headers: traceparent ? { traceparent } : undefined,
        body,
        isIdempotent: body.metadata?.externalId != null,
        signal,
      }),
    startBatch: async (transactions, { signal, owner } = {}) =>
      send({
        method: 'POST',
        path: '/v1/transactions/batch',
        query: { owner },
        body: { transactions },
        isIdempotent: true,
        signal,
      }),
    status: async (id, { signal, ...query } = {}) =>
      send({ method: 'GET', ...getTransactionTarget(id, '', query), signal }),
    async result<Data>(transaction: TransactionId | Summary<Data>, { signal }: RequestOptions = {}) {
      const id = typeof transaction === 'object' && 'metadata' in transaction ? transaction.metadata.txId : transaction
      for (;;) {
        const summary = await send<Summary<Data>>({
          method: 'GET',
          ...getTransactionTarget(id, '', { poll: 'long' }),
          signal,
        })
        if (isFinalOrStuck(summary)) return summary
      }
    },
    state: async (id, { signal, ...query } = {}) =>
      send({ method: 'GET', ...getTransactionTarget(id, '/state', query), signal }),
    list: async (query, { signal } = {}) => send({ method: 'GET', path: '/v1/transactions', query, signal }),
    listUnhandledEvents: async (query, { signal } = {}) =>
      send({ method: 'GET', path: '/v1/unhandled-events', query, signal }),
    async getSwitch<Value>(id: TransactionId, name: string | SwitchDefinition, { signal }: RequestOptions = {}) {
      const { value } = await send<{ value: Value | null }>({ method: 'GET', ...getSwitchTarget(id, name), signal })
      return value ?? undefined
    },
    // Without an `eventId`, a delayed retry could overwrite a newer write.
    setSwitch: async (id, name, value, { signal, ...event } = {}) =>
      send({
        method: 'PUT',
        ...getSwitchTarget(id, name),
        body: { value, ...event },
        isIdempotent: event.eventId != null,
        signal,
      }),
    sendEvent: async (id, name, value, { signal, eventId } = {}) =>
      send({
        method: 'POST',
        ...getTransactionTarget(id, `/events/${encodeSegment(unwrapName<unknown>(name, 'event'), "An event's name")}`),
        body: { value, eventId },
        isIdempotent: eventId != null,
        signal,
      }),
    async pause(body, { signal } = {}) {
      await send({ method: 'POST', path: '/v1/pause', body, isIdempotent: true, signal })
    },
    async unpause(body, { signal } = {}) {
      await send({ method: 'POST', path: '/v1/unpause', body, isIdempotent: true, signal })
    },
    cancel: createActionMethod('cancel'),
    wake: createActionMethod('wake'),
    resume: createActionMethod('resume'),
    skip: async (id, body, { signal } = {}) =>
      send({ method: 'POST', ...getTransactionTarget(id, '/skip'), body, signal }),
    redeliver: createActionMethod('redeliver'),
    abort: async (id, note, { signal } = {}) =>
      send({ method: 'POST', ...getTransactionTarget(id, '/abort'), body: { note }, signal }),
    stats: (options) => get('/v1/stats', options),
    async health(options) {
      await get('/v1/health', options)
    },
    webhookSecret: async (options) => (await get<{ secret: string }>('/v1/webhook-secret', options)).secret,
    createKey: async (body, { signal } = {}) => send({ method: 'POST', path: '/v1/keys', body, signal }),
    listKeys: async (options) => (await get<{ keys: KeyInfo[] }>('/v1/keys', options)).keys,
    async revokeKey(id, { signal } = {}) {
      await send({ method: 'DELETE', path: `/v1/keys/${encodeSegment(id, "A key's id")}`, signal })
    },
    close: () => Promise.resolve(),
  }
}
