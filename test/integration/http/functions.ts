import { setMaxListeners } from 'node:events'
import { getRouteFunctionId, getWorkerFunctionId, listFunctions } from '../../../functions/catalog.ts'
import type { Handler, Host } from '../../../functions/host.ts'
import { createKeyRecord } from '../../../functions/http/keys.ts'
import type { HttpResponse } from '../../../functions/http/response.ts'
import { readEngineOptions } from '../../../shared/config/environment.ts'
import { Engine } from '../../../shared/operations/engine.ts'
import { saveKey } from '../../../shared/operations/keys.ts'
import { createLog } from '../../../shared/model/log.ts'
import { parseJson, toJson } from '../../../shared/model/json.ts'
import app from '../../e2e/app.ts'
import { getTestDatabaseUrl, createTestRedisOptions, waitUntil } from '../../support/servers.ts'
import { createHttpApiEvent, createLambdaContext, type TestRequest } from './events.ts'

export const keys = {
  acme: 'acme-test-key',
  globex: 'globex-test-key',
  oncall: 'oncall-test-key',
  root: 'root-test-key',
}
export const masterSecret = 'the-master-test-secret'

export interface CallOptions extends Omit<TestRequest, 'method' | 'target'> {
  /** The root operator key by default. Null sends no key. */
  key?: string | null
  json?: unknown
  gateway?: (request: TestRequest) => unknown
}

export function parseResponse(response: HttpResponse) {
  const text = response.isBase64Encoded ? Buffer.from(response.body, 'base64').toString() : response.body
  const body: any = response.headers['content-type']?.includes('json') ? parseJson(text) : undefined
  return { status: response.statusCode, headers: response.headers, text, body, response }
}

/** Creates every function's handler in this process, on real stores. `call` invokes them with Lambda events. */
export async function startFunctions(extraEnv: Record<string, string> = {}) {
  const redis = createTestRedisOptions()
  const env = {
    TXYARD_REDIS_URL: redis.url,
    TXYARD_REDIS_CLUSTER: `${redis.cluster}`,
    TXYARD_SHARDS: `${redis.shards}`,
    TXYARD_NAMESPACE: redis.namespace,
    TXYARD_DATABASE_URL: await getTestDatabaseUrl(),
    TXYARD_FUNCTION_PREFIX: 'test',
    TXYARD_OPERATOR_KEY: keys.root,
    TXYARD_WEBHOOK_SECRET: masterSecret,
    TXYARD_ALLOWED_WEBHOOK_HOSTS: '127.0.0.1',
    ...extraEnv,
  }
  const logLines: string[] = []
  const log = createLog('debug', (line) => logLines.push(line))
  const loadApp = async () => app
  const stopController = new AbortController()
  setMaxListeners(0, stopController.signal)
  const workerInvocations: Promise<unknown>[] = []
  const handlers = new Map<string, Handler<unknown, any>>()
  const invoke = (id: string, event: unknown, timeoutMs = 900_000) =>
    handlers.get(id)!(event, createLambdaContext(timeoutMs))
  const engine = new Engine({
    ...(await readEngineOptions(env, { app: loadApp, log })),
    async invokeWorker(invocationRequest) {
      if (!stopController.signal.aborted)
        workerInvocations.push(invoke(getWorkerFunctionId(invocationRequest), invocationRequest).catch(() => {}))
    },
  })
  const host: Host = { env, loadApp, engine, log, stop: stopController.signal }
  for (const spec of listFunctions({ nodeGroups: app.nodeGroups, webhooks: [...app.webhooks.keys()] })) {
    const { createHandler } = await import(`../../../functions/${spec.handler}.ts`)
    handlers.set(spec.id, createHandler({ ...host, env: { ...env, ...spec.environment } }))
  }
  await invoke('sweeper', { install: 'release-1' })
  await saveKey(engine, createKeyRecord(keys.acme, 'acme', 'shop'))
  await saveKey(engine, createKeyRecord(keys.globex, 'globex', 'shop'))
  await saveKey(engine, createKeyRecord(keys.oncall, null, 'oncall'))

  async function call(method: string, target: string, options: CallOptions = {}) {
    const { key = keys.root, json, gateway = createHttpApiEvent } = options
    const headers = { ...(key && { authorization: `Bearer ${key}` }), ...options.headers }
    const event = gateway({ method, target, headers, body: json === undefined ? options.body : toJson(json) })
    return parseResponse(await invoke(getRouteFunctionId(method, target.split('?')[0]!, app), event, 29_000))
  }
  const post = (json: unknown, options?: CallOptions) =>
    call('POST', '/v1/transactions', { key: keys.acme, json, ...options })

  return {
    host,
    logLines,
    invoke,
    call,
    post,
    /** Starts a transaction for acme, waits until it has `status`, and returns its URL path. */
    async startAndWaitFor(status: string, transactionType: string, data?: unknown, metadata?: unknown) {
      const started = await post({ transactionType, data, metadata })
      if (started.status > 202) throw new Error(started.text)
      const path = `/v1/transactions/${started.body.metadata.txId}`
      await waitUntil(status, async () => (await call('GET', path)).body.metadata.status === status)
      return path
    },
    async stop() {
      stopController.abort()
      await Promise.all(workerInvocations)
      await engine.close()
    },
  }
}

export type Functions = Awaited<ReturnType<typeof startFunctions>>
