import type { App } from '../shared/definition/app.ts'
import { createEngineSource } from '../shared/config/engine-source.ts'
import { createLogFromEnv } from '../shared/config/log.ts'
import { readAppSecrets } from '../shared/config/secrets.ts'
import type { Engine } from '../shared/operations/engine.ts'
import type { Log } from '../shared/model/log.ts'
import type { Host } from './host.ts'

/** The state that one function instance retains between invocations. */
export interface Runtime {
  readonly log: Log
  readonly getEngine: () => Engine | Promise<Engine>
  readonly loadApp: () => Promise<App>
}

export function createRuntime(host: Host): Runtime {
  const log = host.log ?? createLogFromEnv(host.env)
  const loadApp = async (): Promise<App> => {
    Object.assign(process.env, await readAppSecrets(host.env))
    return host.loadApp()
  }
  const source = createEngineSource(host.env, { app: loadApp, log })
  return { log, loadApp, getEngine: () => host.engine ?? source.get() }
}
