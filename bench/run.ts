// Installs and builds what needs the network, then runs main.ts in a network namespace that has only loopback.
import { spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { chmodSync, mkdtempSync } from 'node:fs'
import { rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { findRedisProgram } from '../cli/servers/redis-program.ts'
import { type Options, parseOptions } from './options.ts'

const cwd = import.meta.dirname

function runOrExit(command: string, ...args: string[]): void {
  if (spawnSync(command, args, { cwd, stdio: ['ignore', 2, 2] }).status !== 0) process.exit(1)
}

function prepareFiles({ build }: Options): void {
  const hasCurrentDependencies = spawnSync('npm', ['ls'], { cwd, stdio: 'ignore' }).status === 0
  if (!hasCurrentDependencies) runOrExit('npm', 'ci', '--ignore-scripts', '--no-audit', '--no-fund')
  if (build) runOrExit('npm', '--prefix', '..', 'run', '--silent', 'build')
}

/** Resolves to the exit code of main.ts. */
async function runInNamespace(temporaryDirectory: string): Promise<number> {
  const env = {
    ...process.env,
    PATH: `${process.env.PATH}:/usr/sbin:/sbin`,
    TMPDIR: temporaryDirectory,
    TEST_REDIS_SERVER: process.env.TEST_REDIS_SERVER ?? (await findRedisProgram()),
    AWS_ACCESS_KEY_ID: 'bench',
    AWS_SECRET_ACCESS_KEY: 'bench',
    AWS_EC2_METADATA_DISABLED: 'true',
    CDK_DISABLE_CLI_TELEMETRY: 'true',
    DO_NOT_TRACK: '1',
  }
  const namespaceFlags = process.getuid?.() === 0 ? ['--net'] : ['--net', '--map-current-user', '--keep-caps']
  const enableLoopback = ['sh', '-c', 'ip link set lo up && exec "$@"', 'sh']
  const mainCommand = [process.execPath, join(cwd, 'main.ts'), ...process.argv.slice(2)]
  const child = spawn('unshare', [...namespaceFlags, ...enableLoopback, ...mainCommand], { env, stdio: 'inherit' })
  for (const signal of ['SIGINT', 'SIGTERM'] as const) process.on(signal, () => child.kill(signal))
  await once(child, 'exit')
  return child.exitCode ?? 1
}

const options = parseOptions()
if (process.platform !== 'linux') {
  throw new Error(
    `The benchmark needs Linux for /proc and a network namespace, but the platform is ${process.platform}`,
  )
}
prepareFiles(options)

const temporaryDirectory = mkdtempSync(join(tmpdir(), 'txyard-bench-'))
// Under root, Postgres runs as another user.
chmodSync(temporaryDirectory, 0o755)
try {
  process.exitCode = await runInNamespace(temporaryDirectory)
} finally {
  // After a signal, servers still change their files while they exit, which can make `rmSync` stop early.
  await rm(temporaryDirectory, { recursive: true, force: true, maxRetries: 10 })
}
