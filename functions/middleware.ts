import type { MiddyfiedHandler } from '@middy/core'
import type { Handler } from './host.ts'

/** Narrows middy's context type, which is Lambda's full context, to the fields that every host provides. */
export function asHandler<Event, Result>(handler: MiddyfiedHandler<Event, Result>): Handler<Event, Result> {
  return handler as unknown as Handler<Event, Result>
}
