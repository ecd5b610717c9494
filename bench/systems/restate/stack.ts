import { mkdtempSync, writeFileSync } from 'node:fs'
import { networkInterfaces, tmpdir } from 'node:os'
import { join } from 'node:path'
import getPort from 'get-port'
import { spawnWithWatchdog, stopChild, waitForServer } from '../../../cli/servers/child.ts'
import { createHttpClient } from '../../harness/http.ts'
import { waitUntil } from '../../harness/load.ts'
import type { Processes } from '../../harness/processes.ts'
import type { Stack, StackOptions } from '../../harness/types.ts'
import type { WorkerMethods } from './worker.ts'

type Ports = Record<'node' | 'admin' | 'ingress', number>

const defaultParameters = { partitions: 1, batch: 32 }
const serverPath = join(
  import.meta.dirname,
  `../../node_modules/@restatedev/restate-server-linux-${process.arch}/bin/restate-server`,
)

/** Restate syncs its log to disk by default. Metrics and statistics are disabled because they use CPU. */
function formatConfig({ partitions, batch }: typeof defaultParameters, { node, admin, ingress }: Ports): string {
  return `
    default-num-partitions = ${partitions}
    listen-mode = "tcp"
    bind-ip = "127.0.0.1"
    bind-port = ${node}
    advertised-host = "127.0.0.1"
    disable-telemetry = true
    disable-prometheus = true
    rocksdb-perf-level = "disable"
    default-journal-retention = "0s"
    [admin]
    bind-port = ${admin}
    disable-web-ui = true
    [ingress]
    bind-port = ${ingress}
    [worker]
    max-command-batch-size = ${batch}
    [worker.storage]
    rocksdb-disable-statistics = true
    [log-server]
    rocksdb-disable-statistics = true`
}

function assertLoopbackOnly(): void {
  for (const [name, addresses = []] of Object.entries(networkInterfaces())) {
    if (addresses.every(({ internal }) => internal)) continue
    throw new Error(
      `Network interface ${name} is not loopback. Restate's server checks for releases, ` +
        'so it runs only in the network namespace that run.ts creates.',
    )
  }
}

async function postUntilAccepted(origin: string, path: string, body: unknown): Promise<void> {
  await using scope = new AsyncDisposableStack()
  const { sendRequest, close } = createHttpClient(origin)
  scope.defer(close)
  const isAccepted = (): Promise<boolean> =>
    sendRequest('POST', path, body).then(
      () => true,
      () => false,
    )
  await waitUntil(`Restate accepts POST ${path}`, isAccepted, { timeoutSeconds: 30, intervalMs: 200 })
}

export async function startStack(
  scope: AsyncDisposableStack,
  processes: Processes,
  { env, parameters }: StackOptions,
): Promise<Stack> {
  assertLoopbackOnly()
  const cwd = mkdtempSync(join(tmpdir(), 'restate-'))
  const host = '127.0.0.1'
  const ports = { node: await getPort({ host }), admin: await getPort({ host }), ingress: await getPort({ host }) }
  writeFileSync(join(cwd, 'restate.toml'), formatConfig({ ...defaultParameters, ...parameters }, ports))
  const child = spawnWithWatchdog([serverPath, '--no-logo', '--config-file', 'restate.toml'], { cwd })
  scope.defer(() => stopChild(child, 'SIGKILL'))
  processes.addProcess('server', (await waitForServer('Restate', child, /listening/i)).pid)

  const workerEnv = { ...env, RESTATE_LOGGING: 'ERROR' }
  const worker = processes.forkModule<WorkerMethods>('worker', new URL('worker.ts', import.meta.url), workerEnv)
  const workerUrl = `http://${host}:${await worker.callMethod('startServer')}`
  const url = `http://${host}:${ports.ingress}`
  await postUntilAccepted(`http://${host}:${ports.admin}`, '/deployments', { uri: workerUrl })
  await postUntilAccepted(url, '/bench/steps', { amount: 0 })
  return { clientOptions: { url } }
}
