// A TCP proxy that delays each reply from Redis, to model a write that is replicated across availability zones.
import { connect, createServer } from 'node:net'
import { serveMethods } from './ipc.ts'
import { listenOnLoopback } from './listen.ts'

export type ProxyMethods = typeof methods

/** Resolves to the proxy's port. */
function startProxy(redisPort: number, delayMs: number): Promise<number> {
  const server = createServer({ noDelay: true }, (client) => {
    const redis = connect({ host: '127.0.0.1', port: redisPort, noDelay: true })
    client.pipe(redis)
    redis.on('data', (chunk) => setTimeout(() => client.write(chunk), delayMs))
    function destroySockets(): void {
      client.destroy()
      redis.destroy()
    }
    for (const socket of [client, redis]) socket.on('error', () => {}).on('close', destroySockets)
  })
  return listenOnLoopback(server)
}

const methods = { startProxy }
serveMethods(methods)
