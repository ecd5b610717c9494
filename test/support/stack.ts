import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { parseEnv } from 'node:util'
import { packageRoot } from '../../cli/package.ts'
import { removeDirectory, createTempDirectory } from './launch.ts'
import { waitUntil } from './wait-until.ts'

const testKeys = { acme: 'acme-test-key', globex: 'globex-test-key' }
const testOperatorKey = 'operator-test-key'

export interface DevOptions {
  cwd?: string
  env?: Record<string, string | undefined>
}

/** Runs the built `txyard dev` in a process group of its own. */
export function spawnDev(args: string[], { cwd, env }: DevOptions = {}) {
  const child = spawn(process.execPath, [join(packageRoot, 'dist/cli/main.js'), 'dev', ...args], {
    cwd,
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe'],
    env: { ...process.env, REDIS_URL: undefined, DATABASE_URL: undefined, FORCE_COLOR: undefined, ...env },
  })
  let output = ''
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding('utf8').on('data', (text) => (output += text))
  let hasExited = false
  const exitCode = once(child, 'close').then(([code]) => {
    hasExited = true
    return code as number | null
  })
  const stopWithParent = () => child.kill()
  process.once('exit', stopWithParent)
  void exitCode.then(() => process.off('exit', stopWithParent))

  /** Resolves to the first match of `pattern` in the output. */
  const waitForOutput = (pattern: RegExp) =>
    waitUntil(
      `txyard dev prints ${pattern}`,
      () => {
        const match = pattern.exec(output)
        if (!match && hasExited) throw new Error(`txyard dev exited:\n${output}`)
        return match
      },
      90_000,
    )

  return {
    pid: child.pid!,
    exitCode,
    getOutput: () => output,
    waitForOutput,
    /** Resolves to the URL in the banner. */
    waitUntilReady: async () => (await waitForOutput(/running at (\S+)[^]*Ctrl-C/))[1]!,
    /** Signals the command, or its whole process group as a terminal does, and resolves to its exit code. */
    async kill(signal: NodeJS.Signals = 'SIGTERM', target: 'process' | 'group' = 'process') {
      if (target === 'group') process.kill(-child.pid!, signal)
      else child.kill(signal)
      return exitCode
    },
  }
}

export interface StackOptions extends DevOptions {
  /** The app's file, from the repository's root. By default, the example. */
  app?: string
  args?: string[]
}

/** Starts `txyard dev` with its own servers and data directory. It runs from dist/, so build first. */
export async function startStack({ app = 'examples/app.ts', args = [], ...options }: StackOptions = {}) {
  const dataDirectory = createTempDirectory('stack')
  const keys = Object.entries(testKeys).map(([owner, key]) => `--key=${owner}=${key}`)
  const baseArguments = [
    '--app',
    resolve(packageRoot, app),
    '--data-dir',
    dataDirectory,
    '--operator-key',
    testOperatorKey,
    ...keys,
  ]
  const dev = spawnDev([...baseArguments, '--port', '0', ...args], options)
  const url = await dev.waitUntilReady()
  const envFile = join(dataDirectory, 'dev.env')
  return {
    ...dev,
    url,
    keys: testKeys,
    operatorKey: testOperatorKey,
    dataDirectory,
    envFile,
    /** The variables of dev.env, for `connect({ env })`. */
    env: parseEnv(readFileSync(envFile, 'utf8')) as Record<string, string>,
    async stop() {
      await dev.kill()
      await removeDirectory(dataDirectory)
    },
  }
}

export type Stack = Awaited<ReturnType<typeof startStack>>
