import type { App } from './definition/app.ts'
import { requireApp } from './definition/check-app.ts'
import { createEngineSource } from './config/engine-source.ts'
import type { Env } from './config/variables.ts'
import { type Operations, createOperations } from './operations/api.ts'

export interface ConnectOptions<A extends App> {
  /** Types the calls, and has `start` refuse data that fails a schema. Without it, that transaction ends `failed`. */
  app?: A
  /** In place of `process.env`. */
  env?: Env
}

/** Reaches Redis directly, with an operator's rights. It connects on first use. */
export function connect<A extends App = App>({ app, env = process.env }: ConnectOptions<A> = {}): Operations<A> {
  if (app) requireApp(app, 'app')
  return createOperations(createEngineSource(env, app && { app: () => Promise.resolve(app) }))
}
