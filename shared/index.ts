export * from './definition/index.ts'
export { connect, type ConnectOptions } from './connect.ts'
export type {
  BatchResult,
  EventResult,
  EventSender,
  PauseTarget,
  SwitchResult,
  UnhandledEventEntry,
  UnhandledEventPage,
} from './model/requests.ts'
export type { FinalStatus, FlowEntry, State, Stats, Status, Summary, TransactionPage } from './model/views.ts'
export { DefinitionError, type ErrorCode, LimitError, TxyardError, UnavailableError } from './model/errors.ts'
export type { Operations, StartMetadata } from './operations/api.ts'
export { verify } from './webhooks/inbound/verify.ts'
