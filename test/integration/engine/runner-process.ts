// One invocation of the step-runner function in a process of its own. It sends its logs and peak memory to its parent.
import { createHandler } from '../../../functions/step-runner.ts'
import { defineApp } from '../../../shared/index.ts'
import { Engine } from '../../../shared/operations/engine.ts'
import { definition } from './isolation-app.ts'

const { redis, request, memoryBytes } = JSON.parse(process.argv[2])
const loadApp = async () => defineApp(definition)
const sendLog = (message, attributes) => process.send({ log: { message, ...attributes } })
const log = { debug() {}, info() {}, warn: sendLog, error: sendLog }
const engine = new Engine({
  redis,
  app: loadApp,
  invokeWorker: async (invocationRequest) => void process.send({ invocationRequest }),
  memoryBytes,
  log,
})
// Lambda's runtime does this.
process.on('unhandledRejection', () => process.exit(128))
await createHandler({ env: {}, loadApp, engine, log })(request, { getRemainingTimeInMillis: () => 900_000 })
await engine.close()
process.send({ peakBytes: process.resourceUsage().maxRSS * 1024 }, () => process.disconnect())
