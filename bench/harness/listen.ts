import { once } from 'node:events'
import type { AddressInfo, Server } from 'node:net'

/** Binds `server` to a free port of 127.0.0.1, and resolves to that port. */
export async function listenOnLoopback(server: Server): Promise<number> {
  await once(server.listen({ host: '127.0.0.1', port: 0, backlog: 4096 }), 'listening')
  return (server.address() as AddressInfo).port
}
