import { once } from 'node:events'
import { createServer, type RequestListener, type Server } from 'node:http'
import type { AddressInfo } from 'node:net'
import { join, resolve } from 'node:path'
import { styleText } from 'node:util'
import { sweeperSchedule } from '../../functions/catalog.ts'
import { createProblemResponse } from '../../functions/http/response.ts'
import { TxyardError } from '../../shared/model/errors.ts'
import { createGatewayListener, type Integration } from '../aws/gateway.ts'
import { createInvokeListener } from '../aws/lambda.ts'
import { startOnFreePort } from '../servers/child.ts'
import { formatBanner } from './banner.ts'
import { findApp, stopWatching, watchApp } from './bundle.ts'
import { createDataDirectory, readDevState, writeDevState, writeEnvFile } from './data-directory.ts'
import { Deployment } from './deployment.ts'
import { createFunctionEnvironment, createSharedVariables } from './environment.ts'
import { chooseKeys, storeKeys } from './keys.ts'
import { Shutdown } from './shutdown.ts'
import { lockDirectory } from './lock.ts'
import { createReadableLog, indentLines } from './log.ts'
import type { AppOutline } from './outline.ts'
import { defaultPort, type DevOptions } from './options.ts'
import { openPostgres, openRedis, type Store } from './stores.ts'

/** Longer than clients keep an idle connection, so that none is closed just as a request is sent on it. */
const keepAliveTimeout = 65_000

async function listen(server: Server, port: number): Promise<number> {
  await once(server.listen({ host: '127.0.0.1', port, backlog: 4096 }), 'listening')
  return (server.address() as AddressInfo).port
}

function listenForClients(server: Server, portOption: number | undefined): Promise<number> {
  if (portOption === undefined) return startOnFreePort(defaultPort, (port) => listen(server, port))
  return listen(server, portOption).catch((cause: NodeJS.ErrnoException) => {
    const reason = cause.code === 'EADDRINUSE' ? 'is in use' : `cannot be opened (${cause.code})`
    throw new Error(`Port ${portOption} ${reason}. Choose another with --port.`, { cause })
  })
}

/** Stops the store's server at shutdown, and shuts down if that server exits. */
async function superviseStore<OpenStore extends Store>(
  shutdown: Shutdown,
  name: string,
  opening: Promise<OpenStore>,
): Promise<OpenStore> {
  const store = await opening
  const { server } = store
  if (server) {
    shutdown.defer(() => server.stop())
    void server.exited.then((output) => shutdown.exit(new Error(`${name} has stopped.${indentLines(output)}`)))
  }
  return store
}

/**
 * Deploys `appFile` now and after each change, and resolves at the first successful deploy. After that, a failed deploy
 * leaves the last release running. Before it, a failure calls `onWaiting` in a terminal, and otherwise rejects.
 */
function watchAndDeploy(
  deployment: Deployment,
  appFile: string,
  dataDirectory: string,
  onWaiting: () => void,
): Promise<AppOutline> {
  const firstDeploy = Promise.withResolvers<AppOutline>()
  let isStarted = false
  async function deployBundle(bundle: string | Error): Promise<void> {
    try {
      if (bundle instanceof Error) throw bundle
      const outline = await deployment.deploy(bundle)
      deployment.invokeSweeper()
      if (isStarted) console.log(`${styleText('green', 'Reloaded')} ${appFile}: ${outline.pipelines.join(', ')}`)
      isStarted = true
      firstDeploy.resolve(outline)
    } catch (error) {
      const cause = indentLines((error as Error).message)
      if (isStarted) {
        console.error(`${styleText('red', `Cannot reload ${appFile}`)}, so the previous version keeps running:${cause}`)
      } else if (process.stdout.isTTY) {
        console.error(`${styleText('red', `Cannot run ${appFile}`)}:${cause}\nSave a fix to start it. Ctrl-C stops.`)
        onWaiting()
      } else {
        firstDeploy.reject(new Error(`Cannot run ${appFile}:${cause}`))
      }
    }
  }
  watchApp(appFile, join(dataDirectory, 'txyard-bundles'), deployBundle).catch(firstDeploy.reject)
  return firstDeploy.promise
}

async function refuseWithoutApp(): Promise<unknown> {
  return createProblemResponse(
    new TxyardError('misconfigured', 'The app does not load; txyard dev has printed the cause'),
  )
}

async function startStack(options: DevOptions, shutdown: Shutdown): Promise<void> {
  const appFile = findApp(options.app)
  const dataDirectory = resolve(options.dataDir)
  createDataDirectory(dataDirectory)
  const lock = await lockDirectory(dataDirectory)
  shutdown.defer(() => void lock.close())
  const state = readDevState(dataDirectory)
  const keys = chooseKeys(options, state)

  // The ports and their connections belong to this process, so a reload closes none. Requests wait for the first app.
  const queuedRequests: Parameters<RequestListener>[] = []
  let listener: RequestListener = (...listenerArguments) => void queuedRequests.push(listenerArguments)
  const apiServer = createServer({ keepAliveTimeout }, (request, response) => listener(request, response))
  const url = `http://127.0.0.1:${await listenForClients(apiServer, options.port)}`
  const lambdaServer = createServer({ keepAliveTimeout })
  const lambdaPort = await startOnFreePort(state.ports.lambda, (port) => listen(lambdaServer, port))

  const [redis, postgres] = await Promise.all([
    superviseStore(shutdown, 'Redis', openRedis(dataDirectory, state, lock)),
    superviseStore(shutdown, 'Postgres', openPostgres(dataDirectory, state, lock)),
  ])
  writeDevState(dataDirectory, {
    ...state,
    ports: { redis: redis.server?.port, postgres: postgres.server?.port, lambda: lambdaPort },
  })
  const addresses = { url, lambdaUrl: `http://127.0.0.1:${lambdaPort}`, redis, databaseUrl: postgres.url }
  const shared = createSharedVariables(addresses, keys, state.webhookSecret)
  const env = createFunctionEnvironment(shared, options.quiet ?? false)

  const log = createReadableLog(env)
  const deployment = await Deployment.open(env, log)
  shutdown.defer(() => deployment.stop())
  // The handlers log their own exceptions.
  lambdaServer.on(
    'request',
    createInvokeListener(
      (name) => deployment.findFunction(name),
      () => {},
    ),
  )
  shutdown.defer(stopWatching)
  function setIntegration(integration: Integration): void {
    listener = createGatewayListener(integration, (error) => log.error('A function failed', { error }))
    for (const listenerArguments of queuedRequests.splice(0)) listener(...listenerArguments)
  }
  const { pipelines } = await watchAndDeploy(deployment, appFile, dataDirectory, () => setIntegration(refuseWithoutApp))
  await storeKeys(deployment.engine, keys)
  writeEnvFile(dataDirectory, shared)
  setInterval(() => deployment.invokeSweeper(), sweeperSchedule.everyMinutes * 60_000)

  console.log(formatBanner({ url, appFile, dataDirectory: options.dataDir, pipelines, keys }))
  setIntegration((event) => deployment.serve(event))
}

export async function runDev(options: DevOptions): Promise<void> {
  const shutdown = new Shutdown()
  await startStack(options, shutdown).catch((error: Error) => shutdown.exit(error))
}
