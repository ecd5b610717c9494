import {
  forkModule,
  getLockDescriptors,
  startOnFreePort,
  waitForServer,
  type RunningServer,
  type ServerOptions,
} from './child.ts'

/** Starts an embedded Postgres on loopback, in a separate process that exits when this one does. */
export function startPglite(options: ServerOptions & { temporary?: boolean }): Promise<RunningServer> {
  return startOnFreePort(options.port, async (port) => {
    const child = forkModule(
      'cli/servers/pglite-process',
      [options.directory, String(port), options.temporary ? 'temporary' : 'persistent'],
      {
        detached: true,
        stdio: ['ignore', 'pipe', 'pipe', 'ipc', ...getLockDescriptors(options.lock)],
      },
    )
    const server = await waitForServer('Postgres', child, /^ready$/m)
    return { ...server, port, url: `postgres://postgres@127.0.0.1:${port}/postgres` }
  })
}
