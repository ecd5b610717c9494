// Switches and events that have a schema.
import type { StandardSchemaV1 } from '@standard-schema/spec'
import { checkEventName, checkSwitchName } from '../model/names.ts'
import { Options } from './options.ts'

export type MessageKind = 'switch' | 'event'

/** `Input` is the value that a writer sends, and `Output` is what a step reads once the schema has been applied. */
export interface MessageDefinition<Kind extends MessageKind = MessageKind, Input = unknown, Output = Input> {
  readonly kind: Kind
  readonly name: string
  readonly schema: StandardSchemaV1<Input, Output>
}

export type SwitchDefinition<Input = unknown, Output = Input> = MessageDefinition<'switch', Input, Output>
export type EventDefinition<Input = unknown, Output = Input> = MessageDefinition<'event', Input, Output>

/** What a writer may send for `Name`, which is a name or a definition. */
export type MessageInput<Name> = Name extends MessageDefinition<MessageKind, infer Input, unknown> ? Input : unknown

function defineMessage<Kind extends MessageKind, Input, Output>(
  kind: Kind,
  name: string,
  schema: StandardSchemaV1<Input, Output>,
): MessageDefinition<Kind, Input, Output> {
  const options = Options.createNamed(kind === 'switch' ? 'Switch' : 'Event', { name, schema }, 'name', [
    'name',
    'schema',
  ])
  options.runCheck(() => (kind === 'switch' ? checkSwitchName : checkEventName)(name, 'Its name'))
  options.readSchema('schema')
  return { kind, name, schema }
}

/** Types a switch's value. Listed in a pipeline's `switches`, it also validates each write from outside. */
export function defineSwitch<Input, Output>(
  name: string,
  schema: StandardSchemaV1<Input, Output>,
): SwitchDefinition<Input, Output> {
  return defineMessage('switch', name, schema)
}

/** Types an event's value. Listed in a pipeline's `events`, it also validates each one that is sent. */
export function defineEvent<Input, Output>(
  name: string,
  schema: StandardSchemaV1<Input, Output>,
): EventDefinition<Input, Output> {
  return defineMessage('event', name, schema)
}
