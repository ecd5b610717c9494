import type { EventDefinition, MessageInput, SwitchDefinition } from '../definition/define-message.ts'
import type {
  EventResult,
  ListFilter,
  PauseTarget,
  SkipRequest,
  SwitchResult,
  UnhandledEventFilter,
  UnhandledEventPage,
} from '../model/requests.ts'
import type { Summary, TransactionPage } from '../model/views.ts'

export type Id = string | number | bigint
type Time = Date | number | string

export interface StartMetadata {
  /** Makes the start idempotent: a repeat returns the first transaction. */
  externalId?: Id | null | undefined
  webhook?: string | null | undefined
  progressReports?: boolean | null | undefined
  /** `long` waits up to 15 seconds for the result. */
  poll?: 'short' | 'long' | null | undefined
  startAt?: Time | null | undefined
}

export interface SwitchWriteOptions {
  /** Makes the write idempotent: it is ignored if the switch has already received this id. */
  eventId?: Id | undefined
  /** The write is ignored if the switch has already received a higher version. */
  version?: number | undefined
}

export type ListOptions = Partial<Omit<ListFilter, 'from' | 'to' | 'cursor'>> & {
  from?: Time | undefined
  to?: Time | undefined
  cursor?: string | null | undefined
}

export type UnhandledEventListOptions = Partial<Omit<UnhandledEventFilter, 'cursor'>> & {
  /** The `cursor` of the previous page. Null is the same as undefined. */
  cursor?: string | null | undefined
}

/**
 * The methods that `connect()` and the HTTP client have in common. `Target` identifies a transaction, and `Rest` is the
 * list of trailing parameters: the request options of the HTTP client, and none for `connect()`.
 */
export interface CommonOperations<Target, Rest extends [options?: object] | []> {
  /** Lists live and archived transactions, newest first. */
  list(filter?: ListOptions, ...rest: Rest): Promise<TransactionPage>
  /** Lists acknowledged provider events that no step has read, newest first. */
  listUnhandledEvents(filter?: UnhandledEventListOptions, ...rest: Rest): Promise<UnhandledEventPage>
  /** Returns undefined if the switch is unset. */
  getSwitch<Value = unknown>(
    id: Target,
    name: string | SwitchDefinition<Value, unknown>,
    ...rest: Rest
  ): Promise<Value | undefined>
  /** A null `value` deletes the switch. */
  setSwitch<Name extends string | SwitchDefinition>(
    id: Target,
    name: Name,
    value: MessageInput<Name> | null,
    options?: SwitchWriteOptions & (Rest extends [(infer Options)?] ? Options : unknown),
  ): Promise<SwitchResult>
  /** Appends an event to the transaction's queue `name`. It is ignored if that queue has already received its `eventId`. */
  sendEvent<Name extends string | EventDefinition>(
    id: Target,
    name: Name,
    value: MessageInput<Name>,
    options?: { eventId?: Id | undefined } & (Rest extends [(infer Options)?] ? Options : unknown),
  ): Promise<EventResult>
  /** Starts are still accepted and running steps finish, but no further step of the pipeline or resource begins. */
  pause(target: PauseTarget, ...rest: Rest): Promise<void>
  unpause(target: PauseTarget, ...rest: Rest): Promise<void>
  /** Rolls the transaction back and ends it as `cancelled`. */
  cancel(id: Target, ...rest: Rest): Promise<Summary>
  /** Runs a sleeping step again now. */
  wake(id: Target, ...rest: Rest): Promise<Summary>
  /** Runs a stuck step again, with its attempts reset. */
  resume(id: Target, ...rest: Rest): Promise<Summary>
  /** Continues after a stuck step, rollback or abandon that was completed manually. */
  skip(id: Target, request: SkipRequest, ...rest: Rest): Promise<Summary>
  /** Sends the result webhook again. */
  redeliver(id: Target, ...rest: Rest): Promise<Summary>
  /** Ends a stuck or sleeping transaction, and its unfinished children, as `aborted` without rollback. */
  abort(id: Target, note: string, ...rest: Rest): Promise<Summary>
  /** Closes the connections of `connect()`. The HTTP client has none, so there it has no effect. */
  close(): Promise<void>
}
