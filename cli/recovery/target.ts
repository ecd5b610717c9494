import { existsSync, readFileSync } from 'node:fs'
import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { parseEnv } from 'node:util'
import type { App } from '../../shared/definition/app.ts'
import { readEngineOptions } from '../../shared/config/environment.ts'
import { type Env, variables } from '../../shared/config/variables.ts'
import { Engine } from '../../shared/operations/engine.ts'
import { type RecoveryResults, type RecoveryRequest, serveRecovery } from '../../shared/recovery/requests.ts'

export interface TargetOptions {
  function?: string
  dataDir?: string
  app?: string
}

export interface Target {
  sendRequest<Request extends RecoveryRequest>(request: Request): Promise<RecoveryResults[Request['action']]>
  close(): Promise<void>
}

async function loadApp(appPath: string | undefined): Promise<App> {
  const { findApp, stopWatching, watchApp } = await import('../dev/bundle.ts')
  const file = findApp(appPath)
  const directory = await mkdtemp(join(tmpdir(), 'txyard-app-'))
  try {
    const bundle = await new Promise<string | Error>((resolve, reject) => {
      watchApp(file, directory, async (built) => resolve(built)).catch(reject)
    })
    if (bundle instanceof Error) throw bundle
    return ((await import(pathToFileURL(bundle).href)) as { default: App }).default
  } finally {
    await stopWatching()
    await rm(directory, { recursive: true, force: true })
  }
}

async function openFunctionTarget(FunctionName: string): Promise<Target> {
  const { InvokeCommand, LambdaClient } = await import('@aws-sdk/client-lambda')
  const client = new LambdaClient()
  return {
    async sendRequest(recovery) {
      const reply = await client.send(new InvokeCommand({ FunctionName, Payload: JSON.stringify({ recovery }) }))
      const response: unknown = JSON.parse(reply.Payload!.transformToString())
      if (reply.FunctionError) throw new Error((response as { errorMessage: string }).errorMessage)
      if (!response) throw new Error(`${FunctionName} is not txyard's sweeper`)
      return response as never
    },
    close: async () => client.destroy(),
  }
}

function readEnvironment({ dataDir }: TargetOptions): Env {
  if (dataDir === undefined && process.env[variables.redisUrl]) return process.env
  const file = join(dataDir ?? '.txyard', 'dev.env')
  if (existsSync(file)) return parseEnv(readFileSync(file, 'utf8'))
  throw new Error(
    `There is no ${file}. For a deployed stack give --function, or set ${variables.redisUrl} and the rest.`,
  )
}

export async function openTarget(options: TargetOptions): Promise<Target> {
  if (options.function !== undefined) return openFunctionTarget(options.function)
  const engine = new Engine(await readEngineOptions(readEnvironment(options), { app: () => loadApp(options.app) }))
  return {
    sendRequest: (request) => serveRecovery(engine, request, { deadline: Infinity }) as never,
    close: () => engine.close(),
  }
}
