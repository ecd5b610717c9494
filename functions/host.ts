import type { App } from '../shared/definition/app.ts'
import type { Env } from '../shared/config/variables.ts'
import type { Engine } from '../shared/operations/engine.ts'
import type { Log } from '../shared/model/log.ts'

/** The dependencies that Lambda, `txyard dev` or `testApp` provides to a handler. */
export interface Host {
  readonly env: Env
  /** Called lazily, and possibly on every invocation. */
  readonly loadApp: () => Promise<App>
  /** A shared engine that replaces the one created from `env`. It is read at each invocation. */
  readonly engine?: Engine | undefined
  readonly log?: Log | undefined
  /** When aborted, workers stop claiming work and return. It is read at each invocation. */
  readonly stop?: AbortSignal | undefined
}

/** The part of Lambda's context that the functions read. */
export interface Context {
  readonly awsRequestId: string
  getRemainingTimeInMillis(): number
}

export type Handler<Event, Result> = (event: Event, context: Context) => Promise<Result>
