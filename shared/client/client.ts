import type { App } from '../definition/app.ts'
import type { InputOf, OutputOf, PipelineName } from '../definition/infer.ts'
import type { BatchResult } from '../model/requests.ts'
import type { Summary } from '../model/views.ts'
import type { CommonOperations, Id, StartMetadata, SwitchWriteOptions } from './common-operations.ts'
import type { ApiStats, KeyInfo, NewKey, StatePage } from './responses.ts'

/** A txId or an externalId. With an operator key, `owner` is required. */
export type TransactionId = string | { externalId: Id; owner?: string | undefined }

export interface RequestOptions {
  signal?: AbortSignal | undefined
}

/** `data` defaults to `{}`. */
type WithData<Input> = Record<string, never> extends Input ? { data?: Input } : { data: Input }

export type Start<A extends App, Name extends PipelineName<A>> = WithData<InputOf<A, Name>> & {
  transactionType: Name
  metadata?: StartMetadata | undefined
  /** For an operator key under `txyard dev`. */
  owner?: string | undefined
}

export type BatchStart<A extends App> = {
  [Name in PipelineName<A>]: Omit<Start<A, Name>, 'owner'> & { metadata: { externalId: Id } }
}[PipelineName<A>]

export interface StatusOptions extends RequestOptions {
  /** `long` waits until the transaction is final or stuck. */
  poll?: 'short' | 'long' | undefined
  /** A long poll then waits until it is final or `sequenceOfUpdate` exceeds this. */
  after?: number | undefined
  /** Seconds: 15 by default, 25 at most. */
  timeout?: number | undefined
}

export interface StateOptions extends RequestOptions {
  flowFrom?: number | undefined
  /** If false, each flow entry's input and output are null. */
  payloads?: boolean | undefined
}

export type SwitchOptions = SwitchWriteOptions & RequestOptions

export type KeyRequest = ({ owner: string } | { operator: true }) & { name?: string | undefined }

/** The HTTP API's client. A method rejects with an `ApiError`, or with the reason of its aborted signal. */
export interface Client<A extends App = App> extends CommonOperations<TransactionId, [options?: RequestOptions]> {
  start<Name extends PipelineName<A>>(
    start: Start<A, Name>,
    options?: RequestOptions & { traceparent?: string | undefined },
  ): Promise<Summary<OutputOf<A, Name>>>
  /**
   * Starts up to 1,000 transactions, each with an `externalId`, and gives a summary or an error for each, in order.
   * `options.owner` is for an operator key under `txyard dev`.
   */
  startBatch(
    starts: readonly BatchStart<A>[],
    options?: RequestOptions & { owner?: string | undefined },
  ): Promise<{ results: BatchResult[] }>
  status(id: TransactionId, options?: StatusOptions): Promise<Summary>
  /** Waits without a timeout until the transaction is final or stuck. Given a summary, it preserves the data's type. */
  result<Data = unknown>(id: TransactionId | Summary<Data>, options?: RequestOptions): Promise<Summary<Data>>
  /** Returns one page of the flow. While `flowNext` is not null, pass it as `flowFrom` for the next page. */
  state(id: TransactionId, options?: StateOptions): Promise<StatePage>
  stats(options?: RequestOptions): Promise<ApiStats>
  /** Resolves if the API can serve requests. */
  health(options?: RequestOptions): Promise<void>
  webhookSecret(options?: RequestOptions): Promise<string>
  createKey(key: KeyRequest, options?: RequestOptions): Promise<NewKey>
  listKeys(options?: RequestOptions): Promise<KeyInfo[]>
  revokeKey(id: string, options?: RequestOptions): Promise<void>
}
