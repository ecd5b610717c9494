import { execFile } from 'node:child_process'
import { existsSync } from 'node:fs'
import { mkdir, readdir, rm, symlink, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { promisify } from 'node:util'
import which from 'which'
import { getCachePath, ensureDirectory } from './cache.ts'

const execFileAsync = promisify(execFile)

async function runProgram(program: string, ...args: string[]): Promise<string> {
  return (await execFileAsync(program, args, { timeout: 300_000, maxBuffer: 64 * 1024 * 1024 })).stdout
}

/** Returns the first Valkey, or Redis 7 or later, in the directories of the search path `path`. */
async function findServer(path: string): Promise<string | undefined> {
  for (const name of ['valkey-server', 'redis-server']) {
    for (const program of (await which(name, { path, all: true, nothrow: true })) ?? []) {
      const version = await runProgram(program, '--version').catch(() => '')
      if (Number(/ v=(\d+)/.exec(version)?.[1]) >= 7) return program
    }
  }
  return undefined
}

async function installFromCondaForge(manager: string, directory: string): Promise<void> {
  await runProgram(
    manager,
    'create',
    '-y',
    '-q',
    '-p',
    directory,
    '--override-channels',
    '-c',
    'conda-forge',
    'valkey-server',
  )
}

const debianLauncher = `#!/bin/sh
root=$(dirname "$0")/..
for lib in "$root"/usr/lib/*-linux-* "$root"/lib/*-linux-*; do export LD_LIBRARY_PATH="$lib\${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"; done
exec "$root/usr/bin/redis-server" "$@"
`

/** Unpacks the packages without installing them. apt uses a private state directory, so root is not needed. */
async function installFromApt(manager: string, directory: string): Promise<void> {
  const apt = join(directory, 'apt')
  const archives = join(apt, 'archives')
  for (const path of [join(apt, 'lists/partial'), join(archives, 'partial'), join(directory, 'bin')]) {
    await mkdir(path, { recursive: true })
  }
  const options = [`Dir::State::Lists=${apt}/lists`, `Dir::Cache=${apt}`, 'Debug::NoLocking=1'].map(
    (option) => `-o=${option}`,
  )
  await runProgram(manager, ...options, 'update')
  const download = ['install', '-y', '--download-only', '--reinstall', '--no-install-recommends']
  await runProgram(manager, ...options, ...download, 'redis-server', 'redis-tools')
  for (const file of await readdir(archives)) {
    if (file.endsWith('.deb')) await runProgram('dpkg', '-x', join(archives, file), directory)
  }
  await rm(apt, { recursive: true })
  await writeFile(join(directory, 'bin/redis-server'), debianLauncher, { mode: 0o755 })
}

/** Homebrew's builds run only from its own prefix, so the cache holds a link. */
async function installFromHomebrew(manager: string, directory: string): Promise<void> {
  await runProgram(manager, 'install', 'valkey')
  const prefix = (await runProgram(manager, '--prefix', 'valkey')).trim()
  await mkdir(join(directory, 'bin'), { recursive: true })
  await symlink(join(prefix, 'bin/valkey-server'), join(directory, 'bin/valkey-server'))
}

const installers = {
  micromamba: installFromCondaForge,
  mamba: installFromCondaForge,
  conda: installFromCondaForge,
  'apt-get': installFromApt,
  brew: installFromHomebrew,
}

const installCommands = {
  brew: 'brew install valkey',
  dnf: 'sudo dnf install valkey',
  pacman: 'sudo pacman -S valkey',
  apk: 'sudo apk add valkey',
  zypper: 'sudo zypper install valkey',
  'apt-get': 'sudo apt-get install redis-server',
}

function getInstallCommand(): string {
  const availableEntry = Object.entries(installCommands).find(([manager]) => which.sync(manager, { nothrow: true }))
  return availableEntry?.[1] ?? installCommands[process.platform === 'darwin' ? 'brew' : 'apt-get']
}

/** Returns the path of a Redis or Valkey server on PATH, or else of one that a package manager installs in the cache. */
export async function findRedisProgram(log: (message: string) => void = console.error): Promise<string> {
  const cacheDirectory = getCachePath('redis')
  const wasCached = existsSync(cacheDirectory)
  const program = (await findServer(process.env.PATH ?? '')) ?? (await findServer(join(cacheDirectory, 'bin')))
  if (program) return program

  // A cached server can stop working, as when the system's libraries are upgraded.
  if (wasCached) await rm(cacheDirectory, { recursive: true, force: true })
  for (const [name, install] of Object.entries(installers)) {
    const manager = await which(name, { nothrow: true })
    if (!manager) continue
    log(`No Valkey or Redis 7 is on PATH. Fetching one with ${name} into ${cacheDirectory}; this happens once.`)
    try {
      await ensureDirectory(cacheDirectory, async (stagingPath) => {
        await install(manager, stagingPath)
        if (!(await findServer(join(stagingPath, 'bin'))))
          throw new Error('the package has no Redis 7 or later that runs on this system')
      })
      return (await findServer(join(cacheDirectory, 'bin')))!
    } catch (error) {
      log(`${name} failed: ${(error as Error).message.trim().split('\n').at(-1)}`)
    }
  }
  throw new Error(`txyard needs Valkey, or Redis 7 or later. Install it, then try again:\n\n  ${getInstallCommand()}\n`)
}
