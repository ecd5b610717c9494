import { AsyncLocalStorage } from 'node:async_hooks'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { createPipeline, createStep, startTestEngine } from '../../support/engine.ts'
import { createTestRedisOptions, waitUntil } from '../../support/servers.ts'
import { definition } from './isolation-app.ts'

const memoryMb = 1024

/** Starts transactions, and then runs them in one process at a time, with Lambda's heap and descriptor limits. */
async function runInProcesses(transactionType, count, data = {}) {
  const messages = []
  const exits = []
  let isPaused = true
  function invoke(request) {
    if (request.pool !== 'steps') return true
    if (isPaused) return false
    const options = JSON.stringify({ redis: client.redis, request, memoryBytes: memoryMb * 2 ** 20 })
    const heapFlags = [`--max-old-space-size=${Math.floor(memoryMb * 0.9)}`, `--max-semi-space-size=${memoryMb / 32}`]
    const command = [process.execPath, ...heapFlags, join(import.meta.dirname, 'runner-process.ts'), options]
    const child = spawn('sh', ['-c', 'ulimit -n 1024 && exec "$@"', 'sh', ...command], {
      stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
    })
    onTestFinished(() => void child.kill('SIGKILL'))
    child.on('message', (message) => {
      messages.push(message)
      if (message.invocationRequest && invoke(message.invocationRequest)) client.runWorker(message.invocationRequest)
    })
    exits.push(once(child, 'close'))
    return false
  }
  const redis = { ...createTestRedisOptions(), shards: 1 }
  const client = await startTestEngine(definition, { redis, shouldInvoke: invoke })
  const txIds = await Promise.all(Array.from({ length: count }, () => client.startTransaction(transactionType, data)))
  isPaused = false
  invoke({ pool: 'steps', nodeGroup: 'master', shard: 0 })
  const statuses = new Set(await Promise.all(txIds.map(client.waitForFinalStatus)))
  return { client, txIds, statuses, messages, exits }
}

test('a step and a hook start in an empty async context', async () => {
  const storage = new AsyncLocalStorage()
  const inherited = []
  const enter = (value) => (inherited.push(storage.getStore()), storage.enterWith(value))
  const step = createStep('enter', (s) => (enter(s.txId), s.succeeded()))
  const onComplete = ({ metadata }) => enter(metadata.txId)
  const client = await startTestEngine({ pipelines: [createPipeline('order', [step, step], { onComplete })] })
  await storage.run('caller', () => Promise.all(Array.from({ length: 20 }, () => client.runTransaction('order'))))
  await waitUntil('every hook has run', () => inherited.length === 60)
  expect(new Set(inherited)).toEqual(new Set([undefined]))
})

test('an unhandled rejection is logged with its txId, and interrupts no transaction', async () => {
  const { txIds, statuses, messages, exits } = await runInProcesses('reject', 5)
  await Promise.all(exits)
  expect(statuses).toEqual(new Set(['success']))
  const logs = messages.filter(({ log }) => log?.message === 'Unhandled promise rejection')
  expect(logs.map(({ log }) => log.txId).toSorted()).toEqual(txIds.toSorted())
})

test('steps that block the event loop for several leases keep their results', async () => {
  const { client, txIds, statuses } = await runInProcesses('block', 2, { durationMs: 2500 })
  expect(statuses).toEqual(new Set(['success']))
  expect((await client.result(txIds[0])).data).toBe('stored')
})

test.each(['hang', 'overrun'])('the error names the step "%s", which blocks past its timeout', async (stepType) => {
  const { client, txIds, statuses } = await runInProcesses(stepType, 1)
  expect(statuses).toEqual(new Set(['stuck']))
  expect((await client.state(txIds[0])).current.error).toMatch(new RegExp(`"${stepType}".* blocked the event loop`))
})

test('a runner stays within its memory while small transactions store large values', { timeout: 90_000 }, async () => {
  const { client, txIds, statuses, messages, exits } = await runInProcesses('store', 500)
  await Promise.all(exits)
  expect(statuses).toEqual(new Set(['success']))
  expect((await client.result(txIds.at(-1))).data).toBe(1_000_001)
  const peakMb = messages.flatMap(({ peakBytes }) => peakBytes / 2 ** 20 || [])
  expect(peakMb).toHaveLength(exits.length)
  expect(Math.max(...peakMb)).toBeLessThan(memoryMb)
})

test('a step that finds no free file descriptor uses no attempt', async () => {
  const { statuses, messages } = await runInProcesses('open', 256)
  expect(statuses).toEqual(new Set(['success']))
  expect(messages).toContainEqual({ log: expect.objectContaining({ message: expect.stringMatching(/descriptors/) }) })
})
