import { setMaxListeners } from 'node:events'
import { expect, onTestFinished } from 'vitest'
import { getTables } from '../../../shared/postgres/tables.ts'
import { inspectStores } from '../../../shared/recovery/invariants.ts'
import { runArchiver } from '../../../shared/workers/archiver.ts'
import { runDelivery } from '../../../shared/workers/delivery.ts'
import { runNodeGroup } from '../../../shared/workers/node-group.ts'
import { runSweeper } from '../../../shared/workers/sweeper.ts'
import { startTestEngine } from '../../support/engine.ts'
import { runSql } from '../formats/fixture.ts'

/** Runs the test's own commands on a client's Redis. */
export const runRedisCommands = (client, commands) => client.engine.store.connection.send(commands, 5000)

/** The counters can only be compared while no worker changes a transaction, so this retries. */
export function expectConsistentStores(client) {
  const listFaults = async () => (await inspectStores(client.engine, { isQuiet: true })).faults
  return expect.poll(listFaults, { timeout: 10_000 }).toEqual([])
}

/** Deletes every key of `shards`, atomically for each shard. */
export async function deleteShards(client, shards = client.engine.store.listShards()) {
  const script = `for _, key in ipairs(redis.call('KEYS', ARGV[1])) do redis.call('DEL', key) end`
  for (const shard of shards) {
    const prefix = client.engine.store.getShardPrefix(shard)
    await runRedisCommands(client, (redis) => redis.eval(script, 1, `${prefix}meta`, `${prefix}*`))
  }
}

/** Copies the archive's tables, and resolves to a function that restores that copy. */
export async function backUpPostgres(client) {
  const { schema, transactions, plans, keys, saves } = getTables(client.redis.namespace)
  const runForEachTable = (buildSql) =>
    runSql(
      [transactions, plans, keys, saves].map((table, index) => buildSql(table, `${schema}.backup_${index}`)).join(';'),
    )
  await runForEachTable((table, backup) => `CREATE TABLE ${backup} AS TABLE ${table}`)
  return () => runForEachTable((table, backup) => `DELETE FROM ${table}; INSERT INTO ${table} TABLE ${backup}`)
}

/** Starts an engine whose workers can be stopped while a store loses data. Their errors go to `workerErrors`. */
export async function startStoppableEngine(definition, options) {
  let stop = new AbortController()
  const runningWorkers = new Set()
  const workerErrors = []
  const deferredRequests = []
  const workers = { webhooks: runDelivery, archiver: runArchiver, sweeper: runSweeper }
  function shouldInvoke(request) {
    if (stop.signal.aborted) {
      deferredRequests.push(request)
      return false
    }
    setMaxListeners(0, stop.signal)
    const invocation = { deadline: Date.now() + 900_000, stop: stop.signal }
    const worker = (workers[request.pool] ?? runNodeGroup)(client.engine, request, invocation)
    runningWorkers.add(worker.catch((error) => workerErrors.push(error)))
    return false
  }
  const stopWorkers = () => (stop.abort(), Promise.all(runningWorkers))
  const client = await startTestEngine(definition, { ...options, shouldInvoke })
  onTestFinished(stopWorkers)
  return Object.assign(client, {
    workerErrors,
    async startAndArchive(type, externalId, data = {}) {
      const txId = await client.startTransaction(type, data, { externalId })
      await client.waitUntilArchived(txId)
      return txId
    },
    async runWithoutWorkers(action) {
      await stopWorkers()
      const result = await action()
      stop = new AbortController()
      const sweeperRequests = client.engine.store.listShards().map((shard) => ({ pool: 'sweeper', shard }))
      for (const request of [...deferredRequests.splice(0), ...sweeperRequests]) shouldInvoke(request)
      return result
    },
  })
}
