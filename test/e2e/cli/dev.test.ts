import { execFile, execFileSync } from 'node:child_process'
import { mkdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { parseEnv, promisify } from 'node:util'
import getPort from 'get-port'
import { createClient } from 'txyard/client'
import { Client } from 'undici'
import { expect, onTestFinished, test } from 'vitest'
import { packageRoot } from '../../../cli/package.ts'
import { connect } from '../../../shared/connect.ts'
import {
  removeDirectory,
  createTempDirectory,
  startRedis,
  getTestDatabaseUrl,
  waitUntil,
} from '../../support/servers.ts'
import { spawnDev } from '../../support/stack.ts'

const waitingApp = `
import { mkdirSync } from 'node:fs'
import { setImmediate } from 'node:timers/promises'
import { defineApp, definePipeline, defineStep, defineWebhook } from 'txyard'
import { version } from './lib/version.ts'

// A lease this short can expire on a busy machine, so a step's first run need not be woken by its start.
const isFirstRun = (s: any) => mkdirSync('ran/' + s.txId, { recursive: true }) !== undefined
const createPipeline = (type: string, invoke: (step: any) => unknown) =>
  definePipeline({ name: type, steps: [defineStep({ type, invoke })] })

export default defineApp({
  settings: { lease: '1s' },
  pipelines: [
    createPipeline('wait', async (s) => ((await s.getSwitch('go')) ? s.succeeded(version()) : s.retry({ wakeSwitch: 'go' }))),
    createPipeline('exit', (s) => (isFirstRun(s) ? process.exit(3) : s.succeeded(s.wokeBy))),
    createPipeline('throw', (s) => (isFirstRun(s) ? s.input.missing.field : s.failed('declined'))),
    createPipeline('reject', async (s) => {
      void Promise.reject(new RangeError('not awaited'))
      await setImmediate()
      return s.succeeded(s.wokeBy)
    }),
    createPipeline('log', (s) => (s.log.info(s.input), s.succeeded())),
  ],
  webhooks: [defineWebhook({ name: 'exit', verify: () => process.exit(4), route: () => [] })],
})`

/** Creates a project directory in which txyard is not installed. */
function createProject(files: Record<string, string> = {}) {
  const cwd = createTempDirectory('project')
  const started: ReturnType<typeof spawnDev>[] = []
  onTestFinished(async () => {
    await Promise.all(started.map((dev) => dev.kill()))
    await removeDirectory(cwd)
  })
  /** Writes atomically, because the watcher would reload a partially written file. */
  function writeFile(file: string, text: string) {
    mkdirSync(dirname(join(cwd, file)), { recursive: true })
    writeFileSync(join(cwd, 'staged'), text)
    renameSync(join(cwd, 'staged'), join(cwd, file))
  }
  const defaults = { 'app.ts': waitingApp, 'lib/version.ts': 'export const version = () => 1' }
  for (const [file, text] of Object.entries({ ...defaults, ...files })) writeFile(file, text)

  function spawn(args: string[] = [], env?: Record<string, string>) {
    started.push(spawnDev(['--port', '0', ...args], { cwd, env }))
    return started.at(-1)!
  }
  async function startDev(...args: Parameters<typeof spawn>) {
    const dev = spawn(...args)
    const url = await dev.waitUntilReady()
    const env = parseEnv(readFileSync(join(cwd, '.txyard/dev.env'), 'utf8')) as Record<string, string>
    const client = createClient({ url, apiKey: env.TXYARD_CLIENT_KEY! })
    const operator = createClient({ url, apiKey: env.TXYARD_OPERATOR_KEY! })
    const start = async (transactionType: string, data?: unknown) =>
      (await client.start({ transactionType, data })).metadata.txId
    async function startSleeper() {
      const txId = await start('wait')
      await waitUntil('it sleeps', async () => (await client.status(txId)).metadata.status === 'sleeping')
      return txId
    }
    const wake = async (txId: string) => (await operator.setSwitch(txId, 'go', true), (await client.result(txId)).data)
    return { ...dev, url, env, client, start, startSleeper, wake }
  }
  return { cwd, writeFile, spawn, startDev }
}

function listProcesses() {
  const rows = execFileSync('ps', ['-A', '-o', 'pid=,ppid=,stat=']).toString().trim().split('\n')
  return rows.map((row) => row.trim().split(/\s+/)).filter(([, , state]) => !state!.startsWith('Z'))
}

function listDescendants(pid: number | string, all = listProcesses()): string[] {
  return all.filter(([, parent]) => parent === `${pid}`).flatMap(([child]) => [child!, ...listDescendants(child!, all)])
}

const waitForExit = (pids: string[]) =>
  waitUntil('every process exits', () => !listProcesses().some(([pid]) => pids.includes(pid!)))

test('the printed lines take a payment from start to signed result, and Ctrl-C leaves nothing running', async () => {
  const { cwd, startDev } = createProject()
  const dev = await startDev(['--app', join(packageRoot, 'examples/app.ts')])
  const lines = dev.getOutput().match(/^curl .*/gm)!
  const runCommand = async (line: number) => JSON.parse((await promisify(execFile)('sh', ['-c', lines[line]!])).stdout)

  const { txId } = (await runCommand(0)).metadata
  await waitUntil('it sleeps', async () => (await runCommand(1)).metadata.status === 'sleeping')
  expect(await runCommand(2)).toEqual({ changed: true, woke: true })
  expect((await runCommand(3)).metadata).toMatchObject({ txId, status: 'success' })
  await dev.waitForOutput(new RegExp(`${txId} +payment/await-result +succeeded +\\d+ ms`))
  await dev.waitForOutput(new RegExp(`${txId} +Webhook received with a valid signature +status=success`))
  const remittance = (await runCommand(4)).metadata.txId
  await runCommand(5)
  await dev.waitForOutput(new RegExp(`${remittance} +Webhook received with a valid signature +status=success`))
  const forged = await fetch(`${dev.url}/dev/inbox`, { method: 'POST', body: JSON.stringify(await runCommand(3)) })
  expect(forged.status).toBe(401)
  expect(await (await fetch(`${dev.url}/console`)).text()).toContain('<html')
  for (const file of ['dev.env', 'dev.json']) expect(statSync(join(cwd, '.txyard', file)).mode & 0o777).toBe(0o600)

  const children = listDescendants(dev.pid)
  expect(children.length).toBeGreaterThan(3)
  expect(await dev.kill('SIGINT', 'group')).toBe(0)
  await waitForExit(children)
})

test('sleepers and generated keys survive kill -9 of the group, and of the command alone', async () => {
  const { startDev } = createProject()
  let dev = await startDev()
  const { env } = dev
  for (const target of ['group', 'process'] as const) {
    const txId = await dev.startSleeper()
    const children = listDescendants(dev.pid)
    const killed = dev.kill('SIGKILL', target)
    dev = await startDev()
    await killed
    expect(await dev.wake(txId)).toBe(1)
    expect(dev.env.TXYARD_CLIENT_KEY).toBe(env.TXYARD_CLIENT_KEY)
    await waitForExit(children)
  }
})

test('a reload keeps sleepers, and neither a broken app nor a crashing step ends the command', async () => {
  const { startDev, writeFile, spawn } = createProject({
    'lib/version.txt': 'from a file',
    'node_modules/located/index.js': 'exports.where = __dirname',
  })
  const dev = await startDev()
  const [first, second] = [await dev.startSleeper(), await dev.startSleeper()]

  writeFile('lib/version.ts', 'export const version = (')
  await dev.waitForOutput(/Cannot reload app.ts[^]*lib\/version.ts:1/)
  writeFile('lib/version.ts', 'export const version = () => 2\nthrow new Error("thrown at load")')
  await dev.waitForOutput(/thrown at load\n.*lib\/version.ts:2/)
  expect(await dev.wake(first)).toBe(1)

  writeFile(
    'lib/version.ts',
    `import { readFileSync } from 'node:fs'
     import { where } from 'located'
     const { url } = import.meta
     export const version = () => [readFileSync(new URL('version.txt', url), 'utf8'), where]`,
  )
  await dev.waitForOutput(/Reloaded/)
  expect(await dev.wake(second)).toEqual(['from a file', expect.stringMatching(/node_modules\/located$/)])

  expect((await dev.client.result(await dev.start('exit'))).data).toBe('crash')
  await dev.waitForOutput(/exited with code 3/)
  expect((await fetch(`${dev.url}/webhooks/exit`, { method: 'POST', body: '{}' })).status).toBe(500)
  await dev.waitForOutput(/exited with code 4/)
  await dev.start('throw', {})
  await dev.waitForOutput(/TypeError.*field.*\n +at .*app.ts:\d+[^]*throw +error[^]*throw +failed.*declined/)
  expect(dev.getOutput().match(/TypeError/g)).toHaveLength(1)
  await dev.start('log', 'one\n\u001b[2Jline')
  await dev.waitForOutput(/one\\n\\u001b\[2Jline/)

  const sameDirectory = spawn()
  const samePort = spawn(['--data-dir', 'other', '--port', new URL(dev.url).port])
  expect(await sameDirectory.exitCode).toBe(1)
  expect(await samePort.exitCode).toBe(1)
  expect(sameDirectory.getOutput()).toContain(`in use by another txyard dev (process ${dev.pid})`)
  expect(samePort.getOutput()).toMatch(/Port \d+ is in use/)
})

test('--quiet prints the exception of a step, and an unhandled rejection ends no process', async () => {
  const app = waitingApp
    .replace('process.exit(4)', "(void Promise.reject(new SyntaxError('from verify')), true)")
    .replace("lease: '1s'", '')
  const dev = await createProject({ 'app.ts': app }).startDev(['--quiet'])

  await dev.start('throw', {})
  await dev.waitForOutput(/A step threw.*\n +TypeError.*field.*\n +at .*app.ts:\d+/)
  expect((await dev.client.result(await dev.start('reject'))).data).toBe('start')
  await dev.waitForOutput(/rejection.*\n +RangeError: not awaited\n +at .*app.ts:\d+/i)
  expect((await fetch(`${dev.url}/webhooks/exit`, { method: 'POST', body: '{}' })).status).toBe(200)
  await dev.waitForOutput(/rejection.*\n +SyntaxError: from verify\n +at .*app.ts:\d+/i)
  expect(dev.getOutput().match(/not awaited/g)).toHaveLength(1)
  expect(dev.getOutput()).not.toContain('exited')
})

test('in a terminal, the command waits for a fix to an app that does not load', async () => {
  const { spawn, writeFile } = createProject({ 'lib/version.ts': 'export const version = (' })
  const port = await getPort({ host: '127.0.0.1' })
  const terminal = 'Object.assign(process.stdout,{isTTY:true,getColorDepth:()=>1})'
  const dev = spawn(['--port', `${port}`], { NODE_OPTIONS: `--import=data:text/javascript,${terminal}` })
  const fetchHealth = () => fetch(`http://127.0.0.1:${port}/v1/health`)

  await dev.waitForOutput(/Cannot run app.ts[^]*lib\/version.ts:1[^]*Save a fix/)
  expect(await (await fetchHealth()).json()).toMatchObject({ status: 503, code: 'misconfigured' })
  writeFile('lib/version.ts', 'export const version = () => 2\nthrow new Error("thrown at load")')
  await dev.waitForOutput(/thrown at load[^]*Save a fix/)
  writeFile('lib/version.ts', 'export const version = () => 3')
  await dev.waitUntilReady()
  expect((await fetchHealth()).status).toBe(200)
})

test('a request that Ctrl-C interrupts gets 503, and is not logged as an error', async () => {
  const dev = await createProject({
    'app.ts': waitingApp.replace('process.exit(4)', "new Promise(() => console.log('in flight'))"),
  }).startDev()
  const response = fetch(`${dev.url}/webhooks/exit`, { method: 'POST', body: '{}' })
  await dev.waitForOutput(/in flight/)

  expect(await dev.kill('SIGINT', 'group')).toBe(0)
  expect(await (await response).json()).toMatchObject({ status: 503, detail: 'txyard dev is stopping' })
  expect(dev.getOutput()).not.toContain('failed')
})

const createVersionedApp = (version: number) => `
import { defineApp, definePipeline, defineStep, defineWebhook } from 'txyard'

const steps = [defineStep({ type: 'v', invoke: (step) => step.succeeded(${version}) })]
export default defineApp({
  pipelines: ['v', 'version-${version}'].map((name) => definePipeline({ name, steps })),
  webhooks: [defineWebhook({ name: 'v', verify: () => true, route: () => [], reply: '${version}' })],
})`

test('through reloads no request fails, no connection closes, and none is served by a replaced app', async () => {
  const { startDev, writeFile } = createProject({ 'app.ts': createVersionedApp(0) })
  const dev = await startDev(['--quiet'])
  const getReloadedVersion = () => Number([...dev.getOutput().matchAll(/Reloaded.*version-(\d)/g)].at(-1)?.[1] ?? 0)
  const errors: string[] = []
  let isSending = true

  /** Sends requests over one connection, without retries. `getVersion` returns the app version of a response. */
  function startSender(path: string, sent: object, getVersion: (response: any) => number) {
    const connection = new Client(dev.url).on('disconnect', () => isSending && errors.push(`${path} was disconnected`))
    const headers = { authorization: `Bearer ${dev.env.TXYARD_CLIENT_KEY}`, 'content-type': 'application/json' }
    const sender = { version: -1, finished: send() }
    async function send() {
      while (isSending) {
        const minVersion = getReloadedVersion()
        try {
          const response = await (
            await connection.request({ method: 'POST', path, headers, body: JSON.stringify(sent) })
          ).body.json()
          sender.version = getVersion(response)
          if (!(sender.version >= minVersion))
            errors.push(`${path} gave ${JSON.stringify(response)} after reload ${minVersion}`)
        } catch (error) {
          errors.push(`${path} failed: ${(error as Error).message}`)
        }
      }
      await connection.close()
    }
    return sender
  }
  const senders = [
    startSender('/webhooks/v', {}, Number),
    startSender('/webhooks/v', {}, Number),
    startSender('/v1/transactions', { transactionType: 'v', metadata: { poll: 'long' } }, (summary) => summary.data),
  ]

  try {
    for (let version = 0; version <= 3 && errors.length === 0; version++) {
      if (version > 0) writeFile('app.ts', createVersionedApp(version))
      const isServedEverywhere = () =>
        getReloadedVersion() === version && senders.every((sender) => sender.version === version)
      await waitUntil(
        `version ${version} responds on every connection`,
        () => errors.length > 0 || isServedEverywhere(),
      )
    }
  } finally {
    isSending = false
    await Promise.all(senders.map((sender) => sender.finished))
  }
  expect(errors).toEqual([])
  expect(dev.getOutput()).not.toMatch(/exited|killed|failed/)
})

test('it uses the cluster of REDIS_URL and the database of DATABASE_URL, and dev.env serves connect()', async () => {
  const [redis, DATABASE_URL] = await Promise.all([startRedis({ primaries: 1 }), getTestDatabaseUrl()])
  onTestFinished(() => redis.stop())
  const { startDev } = createProject()
  const dev = await startDev(['--quiet'], { REDIS_URL: redis.url, DATABASE_URL, TXYARD_SHARDS: '2' })
  expect(dev.env).toMatchObject({ TXYARD_REDIS_CLUSTER: 'true', TXYARD_DATABASE_URL: DATABASE_URL })

  const direct = connect({ env: dev.env })
  onTestFinished(() => direct.close())
  const { txId } = (await direct.start({ owner: 'acme', transactionType: 'log', data: 'hello' })).metadata
  expect((await direct.result(txId)).data).toBe('hello')
  expect((await direct.stats()).shards).toBe(2)
  await dev.kill()
  expect(dev.getOutput()).not.toContain(txId)
})

test('a start that fails at once leaves no server running', async () => {
  const { cwd, spawn } = createProject()
  expect(await spawn([], { REDIS_URL: 'not a URL' }).exitCode).toBe(1)
  await waitUntil('Postgres exits', () => !execFileSync('ps', ['-A', '-ww', '-o', 'args=']).includes(cwd))
})

test.for([
  ['a missing file', ['--app', 'missing.ts'], {}, /does not exist: .*missing.ts/],
  ['a key with no owner', ['--key', 'secret'], {}, /--key takes OWNER=KEY/],
  ['one key for two owners', ['--key', 'a=k', '--key', 'b=k'], {}, /same key is given twice/],
  ['a REDIS_URL that is not a URL', [], { REDIS_URL: 'localhost:6379' }, /REDIS_URL/],
  ['a file that exports no app', ['--app', 'lib/version.ts'], {}, /`export default` must come from defineApp/],
  [
    'a machine with no Redis and no way to fetch one',
    [],
    { PATH: '', XDG_CACHE_HOME: 'cache' },
    /needs Valkey[^]*install/,
  ],
] as const)('it exits with the cause for %s', async ([, args, env, cause]) => {
  const dev = createProject().spawn([...args], { DATABASE_URL: await getTestDatabaseUrl(), ...env })
  expect(await dev.exitCode).toBe(1)
  expect(dev.getOutput()).toMatch(cause)
})
