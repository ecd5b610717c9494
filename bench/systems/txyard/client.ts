import {
  connect,
  type StartMetadata,
  type Status,
  type Summary,
  type SwitchResult,
  type TransactionPage,
} from '../../../dist/shared/index.js'
import { createHttpClient } from '../../harness/http.ts'
import type { Order } from '../../workload.ts'

export interface ClientOptions {
  /** The environment for `connect()`, which is used if `url` is undefined. */
  env: Record<string, string>
  url?: string
  keys: { client: string; operator: string }
}

export interface StartRequest {
  transactionType: string
  data: Order
  metadata?: StartMetadata
}

export interface ListFilter {
  owner?: string
  status?: Status
  externalId?: string
  to?: string
  limit?: number
}

/** The operations that `connect()`, HTTP and the CLI each implement. */
export interface Transport {
  /** `owner` is `defaultOwner` if omitted. */
  startTransaction(request: StartRequest, owner?: string): Promise<Summary>
  /** May resolve to an unfinished summary after a timeout. */
  pollResult(txId: string): Promise<Summary>
  wakeTransaction(txId: string, value: number): Promise<SwitchResult>
  sendEvent(txId: string, value: number): Promise<unknown>
  listTransactions(filter: ListFilter): Promise<Pick<TransactionPage, 'transactions'>>
  close(): Promise<void>
}

export interface TxyardClient extends Transport {
  /** Rejects unless the transaction succeeds. */
  waitForOutput(txId: string): Promise<unknown>
  runTransaction(pipeline: string, order: Order): Promise<unknown>
  submitTransaction(pipeline: string, order: Order, webhook?: string): Promise<Summary>
}

export const defaultOwner = 'acme'
const resultTimeoutMs = 300_000

function createConnectTransport({ env }: ClientOptions): Transport {
  const engine = connect({ env })
  return {
    startTransaction: (request, owner = defaultOwner) => engine.start({ owner, ...request }),
    pollResult: (txId) => engine.result(txId),
    wakeTransaction: (txId, value) => engine.setSwitch(txId, 'go', value),
    sendEvent: (txId, value) => engine.sendEvent(txId, 'item', value, { eventId: `event-${value}` }),
    listTransactions: (filter) => engine.list(filter),
    close: () => engine.close(),
  }
}

function createHttpTransport(url: string, { keys }: ClientOptions): Transport {
  const { sendRequest, close } = createHttpClient(url, { authorization: `Bearer ${keys.client}` })
  const operatorHeaders = { authorization: `Bearer ${keys.operator}` }
  return {
    startTransaction: (request, owner) =>
      owner
        ? sendRequest('POST', `/v1/transactions?owner=${owner}`, request, operatorHeaders)
        : sendRequest('POST', '/v1/transactions', request),
    pollResult: (txId) => sendRequest('GET', `/v1/transactions/${txId}?poll=long`),
    wakeTransaction: (txId, value) => sendRequest('PUT', `/v1/transactions/${txId}/switches/go`, { value }),
    sendEvent: (txId, value) =>
      sendRequest('POST', `/v1/transactions/${txId}/events/item`, { value, eventId: `event-${value}` }),
    listTransactions(filter) {
      const query = new URLSearchParams(Object.entries(filter)).toString()
      return sendRequest('GET', `/v1/transactions?${query}`, undefined, operatorHeaders)
    },
    close,
  }
}

/** Adds the workloads' operations to `transport`. */
export function wrapTransport(transport: Transport): TxyardClient {
  async function pollOutput(summary: Summary): Promise<unknown> {
    const deadline = Date.now() + resultTimeoutMs
    while (['queued', 'running', 'sleeping'].includes(summary.metadata.status) && Date.now() < deadline) {
      summary = await transport.pollResult(summary.metadata.txId)
    }
    if (summary.metadata.status === 'success') return summary.data
    throw new Error(`Transaction ${summary.metadata.txId} did not succeed: ${JSON.stringify(summary.metadata)}`)
  }
  return {
    ...transport,
    waitForOutput: async (txId) => pollOutput(await transport.pollResult(txId)),
    runTransaction: async (transactionType, data) =>
      pollOutput(
        await transport.startTransaction({ transactionType, data, metadata: { externalId: data.id, poll: 'long' } }),
      ),
    submitTransaction: (transactionType, data, webhook) =>
      transport.startTransaction({ transactionType, data, metadata: { externalId: data.id, webhook } }),
  }
}

export function createClient(options: ClientOptions): TxyardClient {
  return wrapTransport(options.url ? createHttpTransport(options.url, options) : createConnectTransport(options))
}
