// Runs in a child process with a limit on file descriptors. Arguments: a scenario name, and receiver ports as JSON.
import { Resolver } from 'node:dns/promises'
import { closeSync, openSync } from 'node:fs'
import { devNull } from 'node:os'
import { createResolver } from '../../../shared/webhooks/outbound/resolver.ts'
import { createSender } from '../../../shared/webhooks/outbound/sender.ts'

const ports: number[] = JSON.parse(process.argv[3])
const dns = new Resolver()
dns.setServers([`127.0.0.1:${ports[0]}`])
const sender = createSender({ allowedHosts: ['127.0.0.1'], resolver: createResolver([], dns) })

function sendWebhook(host: string, port: number) {
  return sender.send({ url: `http://${host}:${port}/`, id: 'msg_1', body: '{}', secrets: [] }).then(
    ({ comment }) => comment,
    (error) => `threw ${error.code}`,
  )
}

const scenarios = {
  /** Every subdomain of localhost is a separate origin on loopback. */
  manyOrigins: () =>
    Promise.all(
      Array.from({ length: 1500 }, (_, index) => sendWebhook(`shop${index}.localhost`, ports[index % ports.length])),
    ),

  async noDescriptors() {
    // The first delivery loads undici's HTTP parser.
    await sendWebhook('127.0.0.1', ports[0])
    const descriptors: number[] = []
    try {
      while (descriptors.length < 1024) descriptors.push(openSync(devNull, 'r'))
    } catch {
      // The limit is reached.
    }
    const results: string[] = []
    for (const host of ['127.0.0.1', 'shop.localhost', 'shop.test']) results.push(await sendWebhook(host, ports[1]))
    for (const descriptor of descriptors) closeSync(descriptor)
    return [...results, await sendWebhook('127.0.0.1', ports[1])]
  },
}

console.log(JSON.stringify(await scenarios[process.argv[2]]()))
await sender.close()
