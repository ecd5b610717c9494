import { once } from 'node:events'
import { type AddressInfo, connect, createServer, type Socket } from 'node:net'

export type ProxyFault = 'loses a reply' | 'drops traffic' | 'delays a command'

interface Link {
  sockets: [client: Socket, server: Socket]
  fault?: ProxyFault
}

/** Longer than the timeout after which a caller sends the command again on another socket. */
const delayMs = 2500

/** A loopback proxy in front of one Redis node. A fault lasts until the affected sockets close. */
export async function startProxy() {
  const links = new Set<Link>()
  const server = createServer({ noDelay: true }, (client) => {
    const node = connect({ host: '127.0.0.1', port: proxy.targetPort, noDelay: true })
    const link: Link = { sockets: [client, node] }
    const closeLink = () => (links.delete(link), client.destroy(), node.destroy())
    links.add(link)
    client.on('data', (bytes) => {
      if (link.fault === 'delays a command') setTimeout(() => node.write(bytes), delayMs)
      else if (link.fault !== 'drops traffic') node.write(bytes)
    })
    node.on('data', (bytes) => {
      if (link.fault === 'loses a reply') closeLink()
      else if (link.fault !== 'drops traffic') client.write(bytes)
    })
    client
      .on('error', () => {})
      .on('close', () => setTimeout(closeLink, link.fault === 'delays a command' ? 2 * delayMs : 0))
    node.on('error', () => {}).on('close', () => link.fault === 'drops traffic' || client.end())
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const proxy = {
    port: (server.address() as AddressInfo).port,
    targetPort: 0,
    injectFault(fault: ProxyFault, isAffected: () => boolean) {
      for (const link of links) if (isAffected()) link.fault ??= fault
    },
  }
  return proxy
}

export type RedisProxy = Awaited<ReturnType<typeof startProxy>>
