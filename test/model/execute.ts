import { onTestFinished } from 'vitest'
import { defineApp } from '../../shared/index.ts'
import { createLog } from '../../shared/model/log.ts'
import { Engine } from '../../shared/operations/engine.ts'
import { openArchive } from '../../shared/postgres/open-archive.ts'
import { awaitGo, createPipeline } from '../support/engine.ts'
import { getTestDatabaseUrl, startRedis } from '../support/servers.ts'
import { ModelHarness } from './harness.ts'

const app = defineApp({
  pipelines: [
    createPipeline('plain', [awaitGo]),
    createPipeline('throttled', [awaitGo], { throttle: { concurrency: 1 } }),
  ],
  settings: { evictAfter: 0, deepSleepAfter: 0 },
})

/**
 * Returns `execute(operations)`, which runs methods of ModelHarness on an empty Redis and compares with the model after
 * each. The operation `resend` repeats an earlier one's commands, as after a delay or a lost reply.
 */
export async function createExecutor() {
  const redis = await startRedis({ primaries: 0 })
  const options = redis.createOptions()
  const engine = new Engine({
    redis: options,
    app: async () => app,
    archive: async () => openArchive({ url: await getTestDatabaseUrl(), namespace: options.namespace }),
    invokeWorker: async () => {},
    webhookSecrets: async () => [],
    allowedWebhookHosts: ['127.0.0.1'],
    maxRunners: 1000,
    memoryBytes: 2 ** 30,
    log: createLog('error'),
  })
  onTestFinished(() => engine.close().then(() => redis.stop()))
  const { connection } = engine.store
  const send = connection.send.bind(connection)
  let sentCommands
  connection.send = (commands, timeoutMs) => (sentCommands?.push(commands), send(commands, timeoutMs))
  const coverage = new Set()

  async function execute(operations) {
    await send((client) => client.flushdb(), 5000)
    const harness = new ModelHarness(engine, coverage)
    const history = []
    await harness.install()
    for (const [method, ...args] of operations) {
      // Each operation has its own session, so that a call can be sent again after another caller's.
      Object.assign(engine, { store: engine.store.forWorker(3000) })
      sentCommands = []
      if (method !== 'resend') await harness[method](...args)
      else for (const commands of history.at(-1 - (args[0] % history.length))) await send(commands, 5000)
      history.push(sentCommands)
      sentCommands = undefined
      await harness.assertMatchesModel()
    }
    await harness.drain()
  }
  return { execute, coverage }
}
