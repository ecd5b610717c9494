import { setMaxListeners } from 'node:events'
import { expect, onTestFinished } from 'vitest'
import { defineApp, definePipeline, defineStep } from '../../shared/index.ts'
import { toMs } from '../../shared/model/duration.ts'
import { createOperations } from '../../shared/operations/api.ts'
import { advanceClock } from '../../shared/operations/clock.ts'
import { Engine } from '../../shared/operations/engine.ts'
import { install } from '../../shared/operations/install.ts'
import { waitForSummary } from '../../shared/operations/long-poll.ts'
import { openArchive } from '../../shared/postgres/open-archive.ts'
import { runArchiver } from '../../shared/workers/archiver.ts'
import { runDelivery } from '../../shared/workers/delivery.ts'
import { runNodeGroup } from '../../shared/workers/node-group.ts'
import { runSweeper, runTick } from '../../shared/workers/sweeper.ts'
import { getTestDatabaseUrl, createTestRedisOptions, waitUntil } from './servers.ts'

export const createStep = (type, invoke, options = {}) => defineStep({ type, invoke, ...options })
export const createPipeline = (name, steps, options = {}) => definePipeline({ name, steps, ...options })

/** Sleeps until the switch `go` is set, and outputs its value. */
export const awaitGo = createStep('await-go', async (s) => {
  const go = await s.getSwitch('go')
  return go === undefined ? s.retry({ wakeSwitch: 'go' }) : s.succeeded({ go })
})

/** Synchronizes a step with its test. The step awaits `pass()`; the test awaits `reached`, then calls `open()`. */
export function createBarrier() {
  const opened = Promise.withResolvers()
  const reached = Promise.withResolvers()
  return { reached: reached.promise, open: opened.resolve, pass: () => (reached.resolve(), opened.promise) }
}

const workers = { webhooks: runDelivery, archiver: runArchiver, sweeper: runSweeper }

/**
 * Starts an engine whose workers run in this process, and returns its operations with test utilities.
 *
 * - `options.shouldInvoke(request)` may return false to drop an invocation request.
 * - `options.archive(archive)` may return a wrapper of the archive.
 */
export async function startTestEngine(definition, options = {}) {
  const redis = options.redis ?? createTestRedisOptions()
  const logs = []
  const invocationRequests = []
  const workerErrors = []
  const engines = []
  const stop = new AbortController()
  setMaxListeners(0, stop.signal)
  const createLogMethod = (level) => (message, attributes) => logs.push({ level, message, ...attributes })
  const log = {
    debug() {},
    info: createLogMethod('info'),
    warn: createLogMethod('warn'),
    error: createLogMethod('error'),
  }

  function runInBackground(work) {
    return work({ deadline: Date.now() + 900_000, stop: stop.signal }).catch(
      (error) => stop.signal.aborted || workerErrors.push(error),
    )
  }

  function createEngine(app, overrides = {}) {
    const engine = new Engine({
      redis,
      app: app && (async () => app),
      archive: async () => {
        const archive = openArchive({ url: await getTestDatabaseUrl(), namespace: redis.namespace })
        return options.archive?.(archive) ?? archive
      },
      async invokeWorker(request) {
        invocationRequests.push(request)
        if (!stop.signal.aborted && options.shouldInvoke?.(request) !== false) client.runWorker(request)
      },
      webhookSecrets: async () => ['master-secret'],
      allowedWebhookHosts: ['127.0.0.1'],
      maxRunners: 2,
      memoryBytes: 2 ** 30,
      log,
      ...overrides,
    })
    engines.push(engine)
    return engine
  }

  const operations = createOperations({ get: () => client.engine, close: async () => {} })
  const client = {
    ...operations,
    redis,
    logs,
    invocationRequests,
    createEngine,
    runWorker: (request, engine = client.engine) =>
      runInBackground((invocation) => (workers[request.pool] ?? runNodeGroup)(engine, request, invocation)),
    engine: undefined,
    async deploy(nextDefinition) {
      client.engine = createEngine(defineApp(nextDefinition))
      await install(client.engine, `release-${engines.length}`)
    },
    startTransaction: async (transactionType, data = {}, metadata = {}, owner = 'acme') =>
      (await operations.start({ owner, transactionType, data, metadata })).metadata.txId,
    runTransaction: async (...args) => operations.result(await client.startTransaction(...args)),
    waitForFinalStatus: async (txId) => (await operations.result(txId)).metadata.status,
    /** Returns the first state that satisfies `predicate`. Reads the state again after each update. */
    async waitForState(txId, predicate) {
      for (;;) {
        const { sequenceOfUpdate } = (await operations.status(txId)).metadata
        const state = await operations.state(txId)
        if (predicate(state)) return state
        if (state.transactionData.completionTime)
          return waitUntil('the state', () => operations.state(txId).then((s) => predicate(s) && s))
        await waitForSummary(client.engine, txId, {}, { timeoutMs: 1000, after: sequenceOfUpdate })
      }
    },
    waitUntilAsleep: (txId, sleepCount = 1) =>
      client.waitForState(
        txId,
        (state) => state.transactionData.status === 'sleeping' && state.retry.counter === sleepCount,
      ),
    waitUntilArchived: (txId) =>
      waitUntil('the archive', async () => (await operations.state(txId)).location === 'archive'),
    async advanceClock(duration) {
      await advanceClock(client.engine, toMs(duration, 'duration'))
      void runInBackground((invocation) => runTick(client.engine, invocation))
    },
  }
  onTestFinished(async () => {
    stop.abort()
    await Promise.all(engines.map((engine) => engine.close()))
    expect(workerErrors).toEqual([])
  })
  await client.deploy(definition)
  return client
}
