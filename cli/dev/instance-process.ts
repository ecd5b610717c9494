// The entry point of an instance. Arguments: `api` or `worker`, and the path of the app's bundle.
import { pathToFileURL } from 'node:url'
import type { Host } from '../../functions/host.ts'
import { readEngineOptions } from '../../shared/config/environment.ts'
import type { App } from '../../shared/definition/app.ts'
import { requireApp } from '../../shared/definition/check-app.ts'
import { Engine } from '../../shared/operations/engine.ts'
import { loadFunction } from '../aws/functions.ts'
import type { LambdaFunction } from '../aws/lambda.ts'
import { onParentExit } from '../servers/parent.ts'
import { createReadableLog } from './log.ts'
import { loadResponseId, type CallTarget, type InstanceRequest, type InstanceResponse } from './messages.ts'
import { getAppOutline } from './outline.ts'

const [role, bundle] = process.argv.slice(2) as [string, string]
const { env } = process
const log = createReadableLog(env)
const stopping = new AbortController()
const pendingCalls = new Set<Promise<unknown>>()

function sendResponse(response: InstanceResponse): Promise<unknown> {
  return new Promise((resolve) => process.send?.({ txyard: response }, undefined, {}, resolve))
}

function trackCall(call: Promise<unknown>): void {
  const removeCall = (): boolean => pendingCalls.delete(call)
  pendingCalls.add(call)
  call.then(removeCall, removeCall)
}

async function drainAndExit(): Promise<void> {
  stopping.abort()
  while (pendingCalls.size > 0) await Promise.allSettled(pendingCalls)
  process.exit()
}

/** Replaces Node's default of exiting. A runner handles those of steps and hooks itself, to log their txId. */
function logUnhandledRejection(reason: unknown): void {
  log.error('Unhandled promise rejection', { error: reason })
}

async function importApp(): Promise<App> {
  const { default: app } = (await import(pathToFileURL(bundle).href)) as { default?: unknown }
  return requireApp(app, "The file's `export default`")
}

async function loadTargets(app: App, host: Host & { engine: Engine }): Promise<Map<CallTarget, LambdaFunction>> {
  if (role === 'api') {
    const { createApi } = await import('./api.ts')
    return new Map([['api', (await createApi(app, host)) as LambdaFunction]])
  }
  return new Map([
    ['step-runner', await loadFunction('step-runner', host)],
    ['sweeper', await loadFunction('sweeper', host)],
  ])
}

/** Returns the stack of `error` without the frames of Node and txyard. */
function formatLoadError(error: unknown): string {
  const lines = String((error as Error | undefined)?.stack ?? error).split('\n')
  const root = new URL('../..', import.meta.url).pathname
  const isInternalFrame = (line: string): boolean =>
    /^\s+at /.test(line) && ['node:', `${root}shared/`, `${root}cli/`].some((prefix) => line.includes(prefix))
  return lines.filter((line) => !isInternalFrame(line)).join('\n')
}

async function initializeInstance(): Promise<Map<CallTarget, LambdaFunction>> {
  try {
    const app = await importApp()
    const loadApp = (): Promise<App> => Promise.resolve(app)
    const engine = new Engine({ ...(await readEngineOptions(env, { app: loadApp, log })), logsStepErrors: true })
    const targets = await loadTargets(app, { env, log, loadApp, engine, stop: stopping.signal })
    await sendResponse({ id: loadResponseId, result: getAppOutline(app) })
    return targets
  } catch (error) {
    await sendResponse({ id: loadResponseId, error: { message: formatLoadError(error) } })
    process.exit(1)
  }
}

process.on('unhandledRejection', logUnhandledRejection)
const loadedTargets = initializeInstance()

async function handleCall({ id, target, event }: Extract<InstanceRequest, { type: 'call' }>): Promise<void> {
  try {
    await sendResponse({ id, result: await (await loadedTargets).get(target)!(event) })
  } catch (error) {
    const { message, stack } = error as Error
    await sendResponse({ id, error: { message, stack } })
  }
}

onParentExit(() => process.exit())
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => void drainAndExit())
process.on('message', (request: InstanceRequest) => {
  if (request.type === 'call') trackCall(handleCall(request))
  else void drainAndExit()
})
