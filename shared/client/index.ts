export type {
  BatchResult,
  EventResult,
  PauseTarget,
  SkipRequest,
  SwitchResult,
  UnhandledEventEntry,
  UnhandledEventPage,
  UnhandledReason,
} from '../model/requests.ts'
export { isFinal, statuses } from '../model/views.ts'
export type { FlowEntry, State, Stats, Status, Summary, TransactionPage } from '../model/views.ts'
export type * from './responses.ts'
export type * from './client.ts'
export type { ListOptions, StartMetadata, UnhandledEventListOptions } from './common-operations.ts'
export { createClient } from './create-client.ts'
export { ApiError, type ApiErrorCode, type ClientOptions } from './transport.ts'
export { type ReceivedWebhook, verifyWebhook, WebhookVerificationError } from './verify-webhook.ts'
