// npm run chaos -- [--short] [--seed N] [--transactions N] [--seconds N] [--log FILE]
import { execFileSync, fork } from 'node:child_process'
import { on } from 'node:events'
import { createWriteStream } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import { variables } from '../../shared/config/variables.ts'
import { synthesize } from '../e2e/deployed/assembly.ts'
import { type Deployment, startDeployment } from '../e2e/deployed/deployment.ts'
import { findUnusedPort, removeDirectory, createTempDirectory } from '../support/launch.ts'
import { waitUntil } from '../support/wait-until.ts'
import type { CheckOptions, checkOrders } from './checker.ts'
import { type Cluster, clusterConfig, openCluster } from './cluster.ts'
import { Faults, type Targets } from './faults.ts'
import type { FlowWorkload } from './flow-workload.ts'
import { poisonTypes } from './orders.ts'
import type { Progress, Setup } from './fake-services.ts'
import { createRandom } from './random.ts'
import { startProxy } from './proxy.ts'

type CheckResult = Awaited<ReturnType<typeof checkOrders>> & { flows: ReturnType<FlowWorkload['check']> }

const stringOption = { type: 'string' } as const
const { values: flags } = parseArgs({
  options: {
    short: { type: 'boolean' },
    seed: stringOption,
    transactions: stringOption,
    seconds: stringOption,
    log: stringOption,
  },
})
const profile = flags.short
  ? {
      transactions: 2000,
      seconds: 20,
      downMs: 3000,
      gapMs: 1000,
      faultIntervalMs: 1000,
      freezeMs: 4000,
      poisonCount: 4,
      largeShare: 0.5,
    }
  : {
      transactions: 100_000,
      seconds: 240,
      downMs: 60_000,
      gapMs: 10_000,
      faultIntervalMs: 1500,
      freezeMs: Infinity,
      poisonCount: 12,
      largeShare: 0.01,
    }
const seed = Number(flags.seed ?? 1)
const transactions = Number(flags.transactions ?? profile.transactions)
const seconds = Number(flags.seconds ?? profile.seconds)
// Isolating a poison transaction takes several leases, so none starts near the end.
const poisonInterval = Math.floor(transactions / 1.5 / profile.poisonCount)
const shards = 3
/** After the last fault, the check begins once no result has been delivered for this long. */
const stallMs = 60_000
/** Matches the errors of shared/redis for a script, or an item of its batch, that raised a Lua error. */
const scriptErrorPattern = /Script \S+ on shard \d+ (failed|met an error)/

const faults = new Faults(seed)
const proxies = await Promise.all(Array.from({ length: 4 }, startProxy))
const providerPort = await findUnusedPort()
const log = flags.log === undefined ? undefined : createWriteStream(flags.log)
const directory = createTempDirectory('chaos')
/** Errors other than the checker's violations. */
const runErrors = new Set<string>()
let startEnvironment: Record<string, string> = {}

async function deployApp() {
  execFileSync(process.execPath, ['scripts/build.mjs'], { stdio: 'inherit' })
  const options = {
    app: 'test/chaos/app.ts',
    shards,
    redis: { primaries: 3 },
    maxRunners: 2,
    memoryMb: { 'step-runner': 512 },
  }
  return startDeployment(await synthesize(options, directory), {
    ...faults.createInvokeHooks(),
    tickMs: false,
    redis: { durable: true, config: clusterConfig },
    postgres: { durable: true },
    onLine(line, { pid, config }) {
      log?.write(`${config.name} ${pid} ${line}\n`)
      // Only the poison steps may end a process, and no script may fail.
      const isCrash = /^\w*Error: /.test(line)
      if (isCrash || scriptErrorPattern.test(line)) runErrors.add(`${config.name}: ${line.slice(0, 300)}`)
    },
    configure(config) {
      const environment: Record<string, string> = {
        ...config.environment,
        PROVIDER_URL: `http://127.0.0.1:${providerPort}`,
      }
      if (variables.redisUrl in environment) {
        const url = new URL(environment[variables.redisUrl]!)
        proxies[0]!.targetPort = Number(url.port)
        url.port = String(proxies[0]!.port)
        environment[variables.redisUrl] = url.href
      }
      if (config.name.endsWith('-start')) startEnvironment = environment
      return { ...config, environment }
    },
  })
}

async function startFakeServices({ url, operatorKey }: Deployment) {
  const child = fork(join(import.meta.dirname, 'fake-services.ts'), { env: startEnvironment })
  child.on('exit', () => {
    console.log('The process of the fake services has crashed')
    process.exit(1)
  })
  const keys: Setup['keys'] = {}
  for (const owner of [0, 1, 2, 3, 4].map((number) => `owner-${number}`)) {
    const headers = { authorization: `Bearer ${operatorKey}`, 'content-type': 'application/json' }
    const response = await fetch(`${url}/v1/keys`, { method: 'POST', headers, body: JSON.stringify({ owner }) })
    keys[owner] = ((await response.json()) as { key: string }).key
  }
  const progress = { started: 0 } as Progress
  child.on('message', (message: any) => Object.assign(progress, message.progress))
  child.send({
    seed,
    perSecond: transactions / seconds,
    workload: { poisonCount: profile.poisonCount, poisonInterval, largeShare: profile.largeShare },
    url,
    keys,
    providerPort,
  } satisfies Setup)
  await waitUntil('the first start', () => progress.started > 0, 60_000)
  return {
    progress,
    stopStarting: () => child.send({}),
    async checkOrders(checkOptions: CheckOptions): Promise<CheckResult> {
      child.send({ checkOptions })
      for await (const [{ result }] of on(child, 'message', { signal: AbortSignal.timeout(600_000) }))
        if (result) return result
      throw new Error('The checker returned no result')
    },
  }
}

async function injectFaults(targets: Targets) {
  const end = Date.now() + seconds * 1000
  const shouldContinue = () =>
    Date.now() < end || (targets.progress.started < transactions && Date.now() < end + seconds * 2000)
  faults.isEnabled = true
  const processFaults = faults.injectProcessFaults(targets, profile.faultIntervalMs, profile.freezeMs)
  try {
    await faults.injectStoreFaults(targets, profile.gapMs, () => true)
    await faults.injectPostgresOutage(targets, profile.downMs)
    while (shouldContinue()) await faults.injectStoreFaults(targets, profile.gapMs, shouldContinue)
  } finally {
    faults.isEnabled = false
    await processFaults
  }
}

function printReport(result: CheckResult, progress: Progress) {
  const { violations, errors, statusCounts, medianRecoveryMs, maxRecoveryMs } = result
  for (const poisonType of poisonTypes)
    faults.recordFault(`poison step: ${poisonType}`, profile.poisonCount / poisonTypes.length)
  faults.recordFault('webhook receiver hung, reset or never ended', result.faultyReceiverCount)
  if (result.transactionCount < transactions)
    errors.push(`Only ${result.transactionCount} transactions were started in time`)
  console.table(Object.fromEntries([...faults.counts].toSorted()))
  console.log(
    'Final statuses:',
    statusCounts,
    '\nWrite-only:',
    result.writeOnlyCounts,
    '\nFlows:',
    result.flows.counts,
    `\nRequests over HTTP: ${progress.httpRequestCount}\nMedian from event to result: ${medianRecoveryMs} ms`,
  )
  for (const [kind, cases] of Object.entries(violations))
    for (const each of cases.slice(0, 5)) console.log(`${kind}: ${each}`)
  for (const error of errors) console.log(`error: ${error}`)
  const total = [...faults.counts.values()].reduce((sum, count) => sum + count)
  console.log(
    `transactions ${result.transactionCount}, faults ${total}, lost ${violations.lost.length}, doubled ${violations.doubled.length}, ` +
      `never woken ${violations.neverWoken.length}, undelivered ${violations.undelivered.length}, ` +
      `longest recovery ${(maxRecoveryMs / 1000).toFixed(1)} s`,
  )
  return [...Object.values(violations), errors].every((cases) => cases.length === 0)
}

async function runChaos(deployment: Deployment, cluster: Cluster) {
  const services = await startFakeServices(deployment)
  const { progress } = services
  const startTime = Date.now()
  const printProgress = () =>
    console.log(
      `${Math.round((Date.now() - startTime) / 1000)} s: ${progress.started} started, ${progress.delivered} delivered`,
    )
  const timers = [faults.startSchedule(deployment), setInterval(printProgress, 10_000)]
  await injectFaults({ deployment, cluster, proxies, progress }).catch((error) => {
    console.log(`  Failed to inject a fault: ${error.message}`)
    runErrors.add(error.message)
  })
  services.stopStarting()
  const isDrained = () =>
    progress.pendingRequestCount + progress.unfinishedFlowCount === 0 &&
    progress.delivered >= progress.expectedResultCount
  for (
    let finishedCount = -Infinity, progressedAt = Date.now();
    Date.now() < progressedAt + stallMs;
    await sleep(500)
  ) {
    const currentCount = progress.delivered - progress.unfinishedFlowCount
    if (currentCount > finishedCount) [finishedCount, progressedAt] = [currentCount, Date.now()]
    if (isDrained() && (await cluster.countTransactions()) === 0) break
  }
  timers.forEach(clearInterval)
  printProgress()
  const database = { ...deployment.stores.database, ssl: true }
  const result = await services.checkOrders({ database, outages: faults.outages })
  return printReport({ ...result, errors: [...runErrors, ...result.errors, ...result.flows.errors] }, progress)
}

// Frozen instances are killed on exit, which a signal would skip.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1))
console.log(`Seed ${seed}: at least ${transactions} transactions, under ${seconds} s of faults`)
const deployment = await deployApp()
const cluster = await openCluster(deployment, proxies, shards, createRandom(seed, 'cluster'))
const hasPassed = await runChaos(deployment, cluster).finally(() =>
  Promise.all([cluster.stop(), deployment.stop(), removeDirectory(directory)]),
)
process.exit(hasPassed ? 0 : 1)
