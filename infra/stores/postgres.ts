import { Duration, Names } from 'aws-cdk-lib'
import * as rds from 'aws-cdk-lib/aws-rds'
import { Construct } from 'constructs'
import { variables } from '../../functions/catalog.ts'
import { suppressNagRules } from '../nag-suppressions.ts'
import type { Network } from '../network.ts'
import type { ExistingPostgres, NewPostgres } from '../options.ts'
import type { Profile } from '../profiles.ts'
import { generateSecret } from '../secrets.ts'
import { createStoreSecurityGroup, type Store, requireStoreNetwork } from './store.ts'

const database = 'txyard'
const username = 'txyard'

export function resolvePostgres(
  parent: Construct,
  options: NewPostgres | ExistingPostgres,
  network: Network | undefined,
  profile: Profile,
): Store {
  const scope = new Construct(parent, 'Postgres')
  if ('host' in options) return describeStore(scope, options, 'rds')
  return createPostgres(scope, options, requireStoreNetwork(network, 'postgres'), profile)
}

/**
 * An instance's certificate comes from RDS's own authority, which Node trusts only with NODE_EXTRA_CA_CERTS, and
 * that slows every cold start. A proxy's certificate comes from a public authority.
 */
function describeStore(resources: Construct, postgres: ExistingPostgres, authority: 'rds' | 'public'): Store {
  const { host, port = 5432, tls = true, secret, securityGroup } = postgres
  const sslmode = tls ? 'verify-full' : 'disable'
  const environment = {
    [variables.databaseUrl]: `postgres://${host}:${port}/${postgres.database}?sslmode=${sslmode}`,
    ...(tls && authority === 'rds' && { NODE_EXTRA_CA_CERTS: '/var/runtime/ca-cert.pem' }),
  }
  return { environment, secret, securityGroup, port, resources }
}

function createPostgres(scope: Construct, options: NewPostgres, network: Network, profile: Profile): Store {
  const { durable, dataRemoval: removalPolicy } = profile
  const placement = { vpc: network.vpc, vpcSubnets: network.storeSubnets }
  const description = 'txyard: the archive'
  // A major version alone gets its current minor one; a pinned minor version is withdrawn within about a year.
  const engine = rds.DatabaseInstanceEngine.postgres({ version: rds.PostgresEngineVersion.VER_17 })
  const storageGb = options.storageGb ?? profile.postgres.storageGb

  const secret = generateSecret(scope, 'Password', {
    description: 'txyard: the Postgres user',
    username,
    removalPolicy,
  })
  const securityGroup = createStoreSecurityGroup(scope, 'SecurityGroup', network, profile)
  const instance = new rds.DatabaseInstance(scope, 'Instance', {
    ...placement,
    engine,
    databaseName: database,
    credentials: rds.Credentials.fromPassword(username, secret.secretValueFromJson('password')),
    instanceType: options.instanceType ?? profile.postgres.instanceType,
    storageType: rds.StorageType.GP3,
    allocatedStorage: storageGb,
    maxAllocatedStorage: options.maxStorageGb ?? Math.max(profile.postgres.maxStorageGb, 2 * storageGb),
    storageEncrypted: true,
    publiclyAccessible: false,
    securityGroups: [securityGroup],
    subnetGroup: new rds.SubnetGroup(scope, 'Subnets', { ...placement, description, removalPolicy }),
    parameterGroup: new rds.ParameterGroup(scope, 'Parameters', {
      engine,
      description,
      parameters: { 'rds.force_ssl': '1' },
      removalPolicy,
    }),
    multiAz: durable,
    backupRetention: Duration.days(durable ? 14 : 1),
    deleteAutomatedBackups: !durable,
    deletionProtection: durable,
    removalPolicy,
  })
  suppressNagRules(instance, {
    RDS11: 'Only the functions can reach the port, so a non-default port adds no protection.',
  })
  if (!durable) {
    suppressNagRules(instance, {
      RDS3: 'The sandbox profile trades availability for cost.',
      RDS10: 'A sandbox is deleted with its stack.',
    })
    return describeStore(scope, { host: instance.dbInstanceEndpointAddress, database, secret, securityGroup }, 'rds')
  }

  const proxyGroup = createStoreSecurityGroup(scope, 'ProxySecurityGroup', network, profile)
  const proxy = new rds.DatabaseProxy(scope, 'Proxy', {
    ...placement,
    dbProxyName: Names.uniqueResourceName(scope, { maxLength: 60 }).toLowerCase(),
    proxyTarget: rds.ProxyTarget.fromInstance(instance),
    secrets: [secret],
    securityGroups: [proxyGroup],
    requireTLS: true,
    clientPasswordAuthType: rds.ClientPasswordAuthType.POSTGRES_SCRAM_SHA_256,
    maxConnectionsPercent: 80,
    borrowTimeout: Duration.seconds(20),
    // A frozen function cannot close its connections.
    idleClientTimeout: Duration.minutes(5),
  })
  // In a new account, the role that RDS needs for a proxy exists only once an instance does.
  proxy.node.addDependency(instance.node.defaultChild as Construct)
  return describeStore(scope, { host: proxy.endpoint, database, secret, securityGroup: proxyGroup }, 'public')
}
