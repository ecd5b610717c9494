import getPort from 'get-port'
import { DockerComposeEnvironment, GenericContainer, TestContainers, Wait } from 'testcontainers'
import { registerEndToEndTests } from '../test/e2e/suite.ts'
import { deployApp } from './deploy-app.ts'
import { networkName, receiverHost } from './constants.ts'

/** Relays the functions' webhooks to `port` on the host's loopback interface, where the suite listens. */
async function startRelay(port: number) {
  await TestContainers.exposeHostPorts(port)
  return new GenericContainer('alpine/socat:1.7.4.3-r0')
    .withNetworkMode(networkName)
    .withNetworkAliases(receiverHost)
    .withCommand([`TCP-LISTEN:${port},fork,reuseaddr`, `TCP:host.testcontainers.internal:${port}`])
    .start()
}

registerEndToEndTests('LocalStack', async () => {
  const containers = await new DockerComposeEnvironment(import.meta.dirname, 'compose.yaml')
    .withDefaultWaitStrategy(Wait.forHealthCheck())
    .withStartupTimeout(5 * 60_000)
    .up()
  const port = await getPort({ host: '127.0.0.1' })
  const relay = await startRelay(port)
  return {
    ...(await deployApp('test/e2e/app.ts')),
    listener: { host: receiverHost, port },
    async stop() {
      await relay.stop()
      // Given a graceful shutdown, LocalStack removes the functions' containers.
      await containers.down({ timeout: 60_000 })
    },
  }
})
