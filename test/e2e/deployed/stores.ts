// Real servers in place of the template's ElastiCache cluster and RDS proxy, with the template's own credentials.
import { readFileSync } from 'node:fs'
import pg from 'pg'
import { createCertificate, startPostgres, startRedis, type TestRedisOptions } from '../../support/launch.ts'
import { getAttributePlaceholder, type Stack } from './assembly.ts'
import type { SecretsManager } from './secrets-manager.ts'

export interface StoreOptions {
  redis?: Omit<TestRedisOptions, 'tls' | 'password'>
  postgres?: { durable?: boolean }
}

export async function startStores(stack: Stack, secrets: SecretsManager, directory: string, options: StoreOptions) {
  const cluster = stack.getResource('AWS::ElastiCache::ReplicationGroup')
  const policy = stack.getResource('AWS::ElastiCache::ParameterGroup').Properties['maxmemory-policy']
  const instance = stack.getResource('AWS::RDS::DBInstance')
  const tls = await createCertificate(directory)
  const ca = readFileSync(tls.certFile)
  await using cleanup = new AsyncDisposableStack()
  const redis = cleanup.adopt(
    await startRedis({
      primaries: cluster.NumNodeGroups,
      ...options.redis,
      config: { 'maxmemory-policy': policy, ...options.redis?.config },
      tls,
      password: secrets.resolve(cluster.AuthToken),
    }),
    (server) => server.stop(),
  )
  const postgres = cleanup.adopt(await startPostgres({ ...options.postgres, tls, password: 'admin' }), (server) =>
    server.stop(),
  )

  // As on RDS, the user owns its database and is no superuser.
  const [user, database] = [instance.MasterUsername as string, instance.DBName as string]
  const password = secrets.resolve(instance.MasterUserPassword)
  const admin = new pg.Client({ connectionString: postgres.url, ssl: { ca } })
  await admin.connect()
  await admin.query(`CREATE ROLE ${pg.escapeIdentifier(user)} LOGIN PASSWORD ${pg.escapeLiteral(password)}`)
  await admin.query(`CREATE DATABASE ${pg.escapeIdentifier(database)} OWNER ${pg.escapeIdentifier(user)}`)
  await admin.end()

  const addresses = {
    [`${getAttributePlaceholder(cluster.id, 'ConfigurationEndPoint.Address')}:${cluster.Port}`]: redis.nodes[0]!.port,
    [`${getAttributePlaceholder(stack.getResource('AWS::RDS::DBProxy').id, 'Endpoint')}:5432`]: postgres.port,
  }
  function replaceAddresses(value: string) {
    return Object.entries(addresses).reduce((text, [from, port]) => text.replace(from, `localhost:${port}`), value)
  }

  const servers = cleanup.move()
  return {
    redis,
    postgres,
    /** The CA certificate of both servers. */
    ca,
    /** `pg` connection options for the archive. */
    database: { host: 'localhost', port: postgres.port, user, password, database, ssl: { ca } },
    /** A function's variables, with these servers' addresses, and their certificate in place of a public one. */
    resolveEnvironment: (variables: Record<string, string>) => ({
      ...Object.fromEntries(Object.entries(variables).map(([name, value]) => [name, replaceAddresses(value)])),
      NODE_EXTRA_CA_CERTS: tls.certFile,
    }),
    stop: () => servers.disposeAsync(),
  }
}
