import { Duration } from 'aws-cdk-lib'
import { type IMetric, Metric } from 'aws-cdk-lib/aws-cloudwatch'
import { CfnParameterGroup, CfnReplicationGroup, CfnSubnetGroup } from 'aws-cdk-lib/aws-elasticache'
import { Construct } from 'constructs'
import { variables } from '../../functions/catalog.ts'
import { compactValueBytes } from '../../shared/model/fields.ts'
import { suppressNagRules } from '../nag-suppressions.ts'
import { applyDataRemovalPolicy, type Network } from '../network.ts'
import type { ExistingRedis, NewRedis } from '../options.ts'
import type { Profile } from '../profiles.ts'
import { generateSecret } from '../secrets.ts'
import { createStoreSecurityGroup, type Store, requireStoreNetwork } from './store.ts'

export interface RedisStore extends Store {
  /** Memory used, in percent, by primary. */
  readonly memory: readonly IMetric[]
}

const defaultPort = 6379

export function resolveRedis(
  parent: Construct,
  options: NewRedis | ExistingRedis,
  network: Network | undefined,
  profile: Profile,
): RedisStore {
  const scope = new Construct(parent, 'Redis')
  if ('host' in options) return describeStore(scope, options, options.memoryMetric ? [options.memoryMetric] : [])
  return createRedis(scope, options, requireStoreNetwork(network, 'redis'), profile)
}

function describeStore(resources: Construct, redis: ExistingRedis, memory: IMetric[]): RedisStore {
  const { host, port = defaultPort, tls = true, cluster, secret, securityGroup } = redis
  const environment = {
    [variables.redisUrl]: `${tls ? 'rediss' : 'redis'}://${host}:${port}`,
    [variables.redisCluster]: String(cluster),
  }
  return { environment, secret, securityGroup, port, resources, memory }
}

function createRedis(scope: Construct, options: NewRedis, network: Network, profile: Profile): RedisStore {
  const nodeType = options.nodeType ?? profile.redis.nodeType
  const primaries = options.primaries ?? profile.redis.primaries
  const replicas = options.replicas ?? profile.redis.replicas
  if (profile.durable) validateDurability(nodeType, replicas)
  const cluster = profile.durable || primaries > 1

  const description = 'txyard: unfinished transactions'
  const secret = generateSecret(scope, 'Password', {
    description: 'txyard: the Redis password',
    removalPolicy: profile.dataRemoval,
  })
  const securityGroup = createStoreSecurityGroup(scope, 'SecurityGroup', network, profile)
  const subnets = new CfnSubnetGroup(scope, 'Subnets', {
    description,
    subnetIds: network.vpc.selectSubnets(network.storeSubnets).subnetIds,
  })
  const parameters = new CfnParameterGroup(scope, 'Parameters', {
    description,
    cacheParameterGroupFamily: 'valkey9',
    properties: {
      'maxmemory-policy': 'noeviction',
      'hash-max-listpack-value': String(compactValueBytes),
      ...(cluster && { 'cluster-enabled': 'yes' }),
    },
  })
  const group = new CfnReplicationGroup(scope, 'Cluster', {
    replicationGroupDescription: description,
    engine: 'valkey',
    engineVersion: '9.0',
    cacheNodeType: nodeType,
    ...(cluster
      ? { clusterMode: 'enabled', numNodeGroups: primaries, replicasPerNodeGroup: replicas }
      : { numCacheClusters: 1 + replicas }),
    ...(profile.durable && { durability: 'sync', snapshotRetentionLimit: 7 }),
    automaticFailoverEnabled: cluster || replicas > 0,
    multiAzEnabled: replicas > 0,
    atRestEncryptionEnabled: true,
    transitEncryptionEnabled: true,
    // A dynamic reference: CloudFormation reads the secret, and the template never contains it.
    authToken: secret.secretValue.unsafeUnwrap(),
    port: defaultPort,
    cacheParameterGroupName: parameters.ref,
    cacheSubnetGroupName: subnets.ref,
    securityGroupIds: [securityGroup.securityGroupId],
  })
  // Without this, a change in the number of primaries replaces the cluster with an empty one.
  if (cluster) group.cfnOptions.updatePolicy = { useOnlineResharding: true }
  for (const resource of [group, subnets, parameters]) applyDataRemovalPolicy(resource, profile)
  suppressNagRules(group, {
    AEC5: 'Only the functions can reach the port, so a non-default port adds no protection.',
    ...(!profile.durable && { AEC4: 'The sandbox profile trades availability for cost.' }),
  })

  const memory = Array.from({ length: primaries }, (_, index) => {
    const node = cluster ? `${String(index + 1).padStart(4, '0')}-001` : '001'
    return new Metric({
      namespace: 'AWS/ElastiCache',
      metricName: 'DatabaseMemoryUsagePercentage',
      dimensionsMap: { CacheClusterId: `${group.ref}-${node}` },
      statistic: 'Maximum',
      period: Duration.minutes(1),
    })
  })
  const host = cluster ? group.attrConfigurationEndPointAddress : group.attrPrimaryEndPointAddress
  return describeStore(scope, { host, cluster, secret, securityGroup }, memory)
}

/** ElastiCache also rejects these values, but only after the rest of the stack has been created. */
function validateDurability(nodeType: string, replicas: number): void {
  if (!/^cache\.([mr]\d+g|c\d+gn)\./.test(nodeType)) {
    throw new Error(
      `redis.nodeType ${nodeType} cannot be durable. Use a node such as cache.m7g.large, or profile: 'sandbox'`,
    )
  }
  if (replicas < 1)
    throw new Error(
      `A durable Redis needs a replica. Set redis.replicas (now ${replicas}) to 1 or more, or profile: 'sandbox'`,
    )
}
