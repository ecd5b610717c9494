import type { Engine } from '../operations/engine.ts'
import { assertNoEviction, listEmptyShards } from '../operations/install.ts'
import { verifyStores } from '../operations/store-check.ts'
import { readInfo } from '../redis/scripts/admin.ts'
import { readAllShardStats } from '../operations/stats.ts'
import { storeFormat } from '../model/constants.ts'
import { inspectStores } from './invariants.ts'

export interface Finding {
  check: string
  verdict: 'ok' | 'warning' | 'fault'
  detail: string
  /** The transactions or keys at fault, with what is wrong. */
  cases?: string[]
}

type CheckResult = Omit<Finding, 'check'>

/** The schedule ticks each minute, and may miss one. */
const maxSweepGapMs = 150_000
const maxMemoryShare = 0.8

function createResult(isOk: boolean, otherwise: Finding['verdict'], detail: string): CheckResult {
  return { verdict: isOk ? 'ok' : otherwise, detail }
}

function formatSeconds(ms: number): string {
  return `${Math.round(ms / 1000)} s`
}

async function checkShards(engine: Engine): Promise<CheckResult> {
  const empty = await listEmptyShards(engine)
  if (empty.length === 0) return { verdict: 'ok', detail: `${engine.store.shards}, of format ${storeFormat}` }
  const detail = `nothing is installed on ${empty.join(', ')}: deploy, or if Redis has lost its data, run \`txyard restore\``
  return { verdict: 'fault', detail }
}

async function checkMemory(engine: Engine): Promise<CheckResult> {
  await assertNoEviction(engine)
  const shares = (await readInfo(engine.store, 'memory')).map((info) =>
    info.maxmemory === '0' ? 0 : Number(info.used_memory) / Number(info.maxmemory),
  )
  const maxShare = Math.max(...shares)
  const use = maxShare === 0 ? 'has no memory limit' : `is ${Math.round(maxShare * 100)}% full`
  return createResult(maxShare < maxMemoryShare, 'warning', `Redis evicts nothing, and ${use}`)
}

async function checkPersistence(engine: Engine): Promise<CheckResult> {
  const nodes = await readInfo(engine.store, 'persistence')
  if (nodes.some((info) => info.aof_enabled === '1' && info.aof_last_write_status !== 'ok')) {
    return { verdict: 'fault', detail: 'Redis cannot write its log' }
  }
  // A managed Redis refuses CONFIG.
  const sync = await engine.store.connection
    .send((client) => client.config('GET', 'appendfsync'), 5000)
    .catch(() => undefined)
  if (!sync)
    return {
      verdict: 'warning',
      detail: 'Redis refuses CONFIG GET appendfsync; on ElastiCache, check that durability is sync',
    }
  if (nodes.some((info) => info.aof_enabled !== '1')) {
    return { verdict: 'warning', detail: 'Redis keeps no log, so a restart loses writes: set appendonly yes' }
  }
  const risk = sync[1] === 'always' ? '' : ', so a power cut loses writes: set it to always'
  return createResult(!risk, 'warning', `Redis keeps a log with appendfsync ${sync[1]}${risk}`)
}

async function checkArchive(engine: Engine): Promise<CheckResult> {
  await (await engine.archive()).isEmpty()
  return { verdict: 'ok', detail: 'Postgres responds' }
}

async function checkStores(engine: Engine): Promise<CheckResult> {
  await Promise.all(engine.store.listShards().map((shard) => verifyStores(engine, shard)))
  return { verdict: 'ok', detail: 'Redis and Postgres agree on what has been archived' }
}

async function checkSweeper(engine: Engine): Promise<CheckResult> {
  const elapsedMs = Math.max(...(await readAllShardStats(engine)).map(({ sweptAgoMs }) => sweptAgoMs ?? Infinity))
  if (elapsedMs === Infinity)
    return { verdict: 'warning', detail: 'it has not run yet; the schedule should within a minute' }
  return createResult(elapsedMs < maxSweepGapMs, 'fault', `it last ran ${formatSeconds(elapsedMs)} ago`)
}

async function checkLags(engine: Engine): Promise<CheckResult> {
  const shards = await readAllShardStats(engine)
  const timers = Math.max(...shards.map(({ timerLagMs }) => timerLagMs))
  const archive = Math.max(...shards.map(({ archiveLagMs }) => archiveLagMs))
  const detail = `timers are ${formatSeconds(timers)} behind, and the archive ${formatSeconds(archive)}`
  return createResult(Math.max(timers, archive) < maxSweepGapMs, 'warning', detail)
}

async function checkInvariants(engine: Engine, deadline: number, withoutArchive: boolean): Promise<CheckResult> {
  const inspection = await inspectStores(engine, { deadline, withoutArchive })
  const detail = [
    `${inspection.faultCount} broken, in ${inspection.inRedis} transactions in Redis and ${inspection.inArchive} in the archive`,
    inspection.unchecked > 0 && `${inspection.unchecked} are in queues that could not be searched`,
    !inspection.isComplete && 'the deadline passed before the check was complete',
  ]
  const verdict = inspection.faultCount > 0 ? 'fault' : inspection.isComplete ? 'ok' : 'warning'
  return { verdict, detail: detail.filter(Boolean).join('; '), cases: inspection.faults }
}

/** Checks a live system's settings, and its invariants until `deadline`. It changes no transaction. */
export async function runDoctor(engine: Engine, deadline: number): Promise<Finding[]> {
  const findings: Finding[] = []
  async function runCheck(check: string, run: (engine: Engine) => Promise<CheckResult>): Promise<boolean> {
    const result = await run(engine).catch((error: Error): CheckResult => ({ verdict: 'fault', detail: error.message }))
    findings.push({ check, ...result })
    return result.verdict !== 'fault'
  }

  const hasArchive = await runCheck('archive', checkArchive)
  if ((await runCheck('shards', checkShards)) && (!hasArchive || (await runCheck('stores', checkStores)))) {
    await runCheck('memory', checkMemory)
    await runCheck('persistence', checkPersistence)
    await runCheck('sweeper', checkSweeper)
    await runCheck('lag', checkLags)
    await runCheck('invariants', () => checkInvariants(engine, deadline, !hasArchive))
  }
  return findings
}
