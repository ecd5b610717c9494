import { spawnSync } from 'node:child_process'

/** Exits with an error message unless a Docker engine responds. */
export function requireDocker(): void {
  if (spawnSync('docker', ['info'], { stdio: 'ignore', timeout: 30_000 }).status === 0) return
  console.error(
    'LocalStack needs Docker, and `docker info` failed. Start Docker, or use `npm start`, which needs none.',
  )
  process.exit(1)
}

/** Runs `command` with inherited stdio, and exits with its status if it fails. */
export function runOrExit(command: string, ...args: string[]): void {
  const { status } = spawnSync(command, args, { stdio: 'inherit' })
  if (status !== 0) process.exit(status ?? 1)
}
