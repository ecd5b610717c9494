// A worker notifies the caller of each sleep over TCP, as a step would give a provider its callback address.
import { connect, createServer, type Socket } from 'node:net'
import { createInterface } from 'node:readline'
import { listenOnLoopback } from './listen.ts'

export interface SleepListener {
  port: number
  /** Must be called before the transaction of `orderId` starts. */
  waitForAddress(orderId: string): Promise<string>
}

let socket: Socket | undefined
let bufferedLines = ''

function flushNotifications(): void {
  socket ??= connect({ host: '127.0.0.1', port: Number(process.env.BENCH_SLEEP_LISTENER_PORT), noDelay: true })
  socket.write(bufferedLines)
  bufferedLines = ''
}

/** `address` is the identifier that the system's client needs to wake the transaction of `orderId`. */
export function notifySleep(orderId: string, address: string): void {
  if (!bufferedLines) setImmediate(flushNotifications)
  bufferedLines += `${orderId} ${address}\n`
}

export async function startSleepListener(): Promise<SleepListener> {
  const resolvers = new Map<string, (address: string) => void>()
  const server = createServer((input) =>
    createInterface({ input })
      .on('error', () => {})
      .on('line', (line) => {
        const [orderId, address] = line.split(' ') as [string, string]
        resolvers.get(orderId)?.(address)
        resolvers.delete(orderId)
      }),
  )
  return {
    port: await listenOnLoopback(server),
    waitForAddress(orderId) {
      const { promise, resolve } = Promise.withResolvers<string>()
      resolvers.set(orderId, resolve)
      return promise
    },
  }
}
