import type { UnhandledEvent, UnhandledReason } from '../model/requests.ts'
import type { EventDefinition, MessageInput, SwitchDefinition } from './define-message.ts'
import type { DeepReadonly } from './flow.ts'
import { nameRules, Options } from './options.ts'
import type { Untyped } from './step.ts'

/** A provider's request, before anything has been made of its body. Header names are in lower case. */
export interface RawWebhookRequest {
  rawBody: Buffer
  headers: Readonly<Record<string, string | undefined>>
  query: Readonly<Record<string, string | undefined>>
}

export interface WebhookRequest<Body = Untyped> extends RawWebhookRequest {
  /** JSON and form bodies are parsed, and any other is text. */
  body: Body
}

/** Only `true` lets a request in. */
export type Verifier = (request: RawWebhookRequest) => boolean | Promise<boolean>

type Id = string | number | bigint

/** A switch write or a queued event, and the transaction that it is for. */
export type RoutedEvent = ({ txId: string } | { owner: string; externalId: Id } | { reference: Id }) & {
  value: unknown
  /** It is ignored if this switch or queue has seen the id before. */
  eventId?: Id | null | undefined
} & (
    | {
        switch: string | SwitchDefinition
        /** The write is ignored if this switch has seen a higher one. */
        version?: number | null | undefined
      }
    | { event: string | EventDefinition }
  )

/** A transaction to start. Its `externalId` makes the provider's repeats start nothing new. */
export interface RoutedStart {
  start: {
    owner: string
    transactionType: string
    data?: unknown
    metadata: { externalId: Id; webhook?: string; progressReports?: boolean; startAt?: Date | number | string }
  }
}

type RoutedItem = RoutedEvent | RoutedStart | null | undefined
type Routed = RoutedItem | readonly RoutedItem[] | void

type RouteResult = Routed | Promise<Routed>

/** `Result` with each `value` typed by the definition beside it. A switch's value may be null, which deletes it. */
type ExpectedRouteResult<Result> =
  Result extends Promise<infer Resolved>
    ? Promise<ExpectedRouteResult<Resolved>>
    : Result extends readonly (infer Item)[]
      ? readonly ExpectedRouteResult<Item>[]
      : Result extends { event: infer Name extends EventDefinition }
        ? { [Key in keyof Result]: Key extends 'value' ? DeepReadonly<MessageInput<Name>> : Result[Key] }
        : Result extends { switch: infer Name extends SwitchDefinition }
          ? { [Key in keyof Result]: Key extends 'value' ? DeepReadonly<MessageInput<Name>> | null : Result[Key] }
          : Result

type CheckedRouteResult<Result> = [Result] extends [ExpectedRouteResult<Result>]
  ? Result
  : NoInfer<ExpectedRouteResult<Result>>

/** A string is sent as it is, and anything else as JSON. */
export type Reply = string | Readonly<Record<string, unknown>> | readonly unknown[]

export type { UnhandledEvent, UnhandledReason }

export interface WebhookOptions<Body = Untyped, Result = RouteResult> {
  /** It is served at `POST /webhooks/{name}`. */
  name: string
  verify: Verifier
  /** Says which switches a request sets, which events it sends and which transactions it starts. Returning nothing ignores it. */
  route: (request: WebhookRequest<Body>) => CheckedRouteResult<Result>
  /** The response body, for a provider that requires one. */
  reply?: Reply | ((request: WebhookRequest<Body>) => Reply | undefined | Promise<Reply | undefined>) | undefined
  /** Called at least once for each acknowledged event that no step will read. `reason` gives the cause. */
  onUnhandled?: ((event: UnhandledEvent, reason: UnhandledReason) => unknown) | undefined
}

export interface Webhook extends Readonly<WebhookOptions> {
  readonly kind: 'webhook'
}

/**
 * State the body's type on `route`, as in `route({ body }: WebhookRequest<Body>)`, and each `value` that it returns is
 * checked against its definition. An explicit type argument disables that check, since `Result` is then not inferred.
 */
export function defineWebhook<Body = Untyped, const Result extends RouteResult = RouteResult>(
  definition: WebhookOptions<Body, Result>,
): Webhook {
  const options = Options.createNamed('Webhook', definition, 'name', [
    'name',
    'verify',
    'route',
    'reply',
    'onUnhandled',
  ])
  const { reply } = definition
  if (reply === null || !['undefined', 'string', 'object', 'function'].includes(typeof reply)) {
    options.throwExpected('reply', 'a string, an object or a function')
  }
  return {
    kind: 'webhook',
    name: options.readName('name', nameRules.lambda),
    verify: options.readCallback('verify'),
    route: options.readCallback('route'),
    reply,
    onUnhandled: options.readOptionalCallback('onUnhandled'),
  }
}
