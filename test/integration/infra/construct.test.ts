import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { type App, Stack as CdkStack, Validations } from 'aws-cdk-lib'
import { Template } from 'aws-cdk-lib/assertions'
import { Key } from 'aws-cdk-lib/aws-kms'
import { Secret } from 'aws-cdk-lib/aws-secretsmanager'
import { SynthesisMessageLevel } from 'aws-cdk-lib/cx-api'
import { AwsSolutionsChecks } from 'cdk-nag'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { listFunctions } from '../../../functions/catalog.ts'
import { suppressNagRules } from '../../../infra/nag-suppressions.ts'
import { Txyard } from '../../../infra/index.ts'
import { getLambdaArn, readAssembly, Stack } from '../../e2e/deployed/assembly.ts'
import { createAuthorizer } from '../../e2e/deployed/iam.ts'
import { removeDirectory, createTempDirectory } from '../../support/launch.ts'
import { app, imported, createStack, createUserFunction, readRecommendedFlags, stacks } from './stacks.ts'

const tempDirectory = createTempDirectory('infra')
afterAll(() => removeDirectory(tempDirectory))

const specs = listFunctions({ nodeGroups: ['master', 'payouts'], webhooks: ['psp'] })
const engineFunctionIds = specs.map(({ id }) => id).filter((id) => id !== 'console')

/** Synthesis fails on a cycle between resources, and on a cdk-nag finding that has no recorded reason. */
function synthesize(name: keyof typeof stacks, context = {}) {
  const directory = join(tempDirectory, name)
  const cdkStack = createStack(directory, context)
  stacks[name](cdkStack)
  const root = cdkStack.node.root as App
  const own = cdkStack.node.tryFindChild('Own')
  if (own) suppressNagRules(own, { IAM4: "It represents a user's function.", L1: 'The same.' })
  Validations.of(root).addPlugins(new AwsSolutionsChecks(root))
  const { messages } = root.synth().getStackByName('Payments')
  const assembly = readAssembly(directory, 'Payments')
  const stack = new Stack(assembly)
  const resources = assembly.template.Resources as Record<string, any>
  const getLambda = (functionName: string) =>
    stack.listResources('AWS::Lambda::Function').find((each) => each.FunctionName.endsWith(functionName))
  return {
    warnings: messages.filter(({ level }) => level === SynthesisMessageLevel.WARNING).map(({ entry }) => entry.data),
    stack,
    resources,
    template: Template.fromJSON(assembly.template),
    getLambda,
    getVariables: (functionName: string) => getLambda(functionName).Environment.Variables,
    isAllowed: (functionName: string, action: string, resource: string) =>
      createAuthorizer(stack, getLambda(functionName))(action, resource),
    getSecretArn: (id: string) =>
      stack.listResources('AWS::SecretsManager::Secret').find((each) => each.id.includes(id)).ref,
    listRetained: () => Object.values(resources).filter(({ DeletionPolicy }) => DeletionPolicy?.startsWith('Retain')),
  }
}

type Synthesized = ReturnType<typeof synthesize>

describe('the production profile', () => {
  let synthesized: Synthesized
  beforeAll(() => void (synthesized = synthesize('production')))

  test('has an arm64 Node 26 function and a role for each function, node group and webhook', () => {
    const all = synthesized.stack.listResources('AWS::Lambda::Function')
    const names = [...specs.map(({ id }) => id), 'installer'].map((id) => `pay-${id}`)
    expect(all.map((each) => each.FunctionName).toSorted()).toEqual(names.toSorted())
    expect(new Set(all.map((each) => each.Role)).size).toBe(all.length)
    for (const each of all) {
      expect(each).toMatchObject({ Runtime: 'nodejs26.x', Architectures: ['arm64'] })
      expect(each.LoggingConfig.LogFormat).toBe('JSON')
      expect(each.ReservedConcurrentExecutions).toBeUndefined()
    }
  })

  test('synthesizes without a warning', () => {
    expect(synthesized.warnings).toEqual([])
  })

  test('lets only workers recurse, and never retries an invocation request', () => {
    for (const { id, worker } of specs)
      expect(synthesized.getLambda(id).RecursiveLoop, id).toBe(worker ? 'Allow' : undefined)
    const configs = synthesized.stack.listResources('AWS::Lambda::EventInvokeConfig')
    expect(configs.map((each) => each.MaximumRetryAttempts)).toEqual(specs.filter((each) => each.worker).map(() => 0))
  })

  test('lets a function read only the secrets that it needs, and invoke only workers', () => {
    const listReaders = (secret: string) =>
      specs
        .map(({ id }) => id)
        .filter((id) => synthesized.isAllowed(id, 'secretsmanager:GetSecretValue', synthesized.getSecretArn(secret)))
    expect(listReaders('WebhookSecret')).toEqual(['control', 'webhook-delivery'])
    expect(listReaders('OperatorKey')).toEqual(['start', 'status', 'set-switch', 'control'])
    expect(listReaders('PostgresPassword')).toEqual(engineFunctionIds)
    expect(listReaders('RedisPassword')).toEqual(engineFunctionIds)

    expect(synthesized.isAllowed('start', 'lambda:InvokeFunction', getLambdaArn('pay-step-runner-payouts'))).toBe(true)
    expect(synthesized.isAllowed('start', 'lambda:InvokeFunction', getLambdaArn('pay-control'))).toBe(false)
    expect(synthesized.isAllowed('console', 'lambda:InvokeFunction', getLambdaArn('pay-sweeper'))).toBe(false)
    expect(synthesized.isAllowed('step-runner-master', 'ec2:DeleteNetworkInterface', '*')).toBe(false)
    for (const role of synthesized.stack.listResources('AWS::IAM::Role')) expect(role.ManagedPolicyArns).toBeUndefined()
  })

  test('puts no secret in an environment variable', () => {
    const environments = JSON.stringify(
      synthesized.stack.listResources('AWS::Lambda::Function').map((each) => each.Environment),
    )
    expect(environments).not.toMatch(/resolve:|:\/\/[^"/]*@/)
  })

  test('has a durable, encrypted Valkey cluster that never evicts', () => {
    expect(synthesized.stack.getResource('AWS::ElastiCache::ReplicationGroup')).toMatchObject({
      Engine: 'valkey',
      EngineVersion: '9.0',
      Durability: 'sync',
      ClusterMode: 'enabled',
      MultiAZEnabled: true,
      AutomaticFailoverEnabled: true,
      ReplicasPerNodeGroup: 1,
      TransitEncryptionEnabled: true,
      AtRestEncryptionEnabled: true,
      AuthToken: `{{resolve:secretsmanager:${synthesized.getSecretArn('RedisPassword')}:SecretString:::}}`,
    })
    expect(synthesized.stack.getResource('AWS::ElastiCache::ParameterGroup').Properties['maxmemory-policy']).toBe(
      'noeviction',
    )
    synthesized.template.hasResource('AWS::ElastiCache::ReplicationGroup', {
      UpdatePolicy: { UseOnlineResharding: true },
    })
  })

  test('reaches an encrypted Postgres through a proxy, with verified TLS', () => {
    expect(synthesized.stack.getResource('AWS::RDS::DBInstance')).toMatchObject({
      StorageEncrypted: true,
      MultiAZ: true,
      PubliclyAccessible: false,
      DeletionProtection: true,
    })
    const proxy = synthesized.stack.getResource('AWS::RDS::DBProxy')
    expect(proxy.RequireTLS).toBe(true)
    expect(synthesized.getVariables('archiver').TXYARD_DATABASE_URL).toBe(
      `postgres://${proxy.id}.Endpoint.invalid:5432/txyard?sslmode=verify-full`,
    )
    expect(synthesized.getVariables('archiver').NODE_EXTRA_CA_CERTS).toBeUndefined()
  })

  test.for(engineFunctionIds)('gives %s the Postgres URL and the ARN of its secret', (id) => {
    expect(synthesized.getVariables(id)).toMatchObject({
      TXYARD_DATABASE_URL: expect.stringContaining(synthesized.stack.getResource('AWS::RDS::DBProxy').id),
      TXYARD_DATABASE_SECRET_ARN: synthesized.getSecretArn('PostgresPassword'),
    })
  })

  test('lets only the functions that use a store reach it, in subnets with no route out', () => {
    const rules = synthesized.stack.listResources('AWS::EC2::SecurityGroupIngress')
    const listSourceGroups = (groups: string[]) =>
      rules.filter((rule) => groups.includes(rule.GroupId)).map((rule) => rule.SourceSecurityGroupId)
    const listClients = (groups: string[]) =>
      specs
        .filter(({ id }) =>
          listSourceGroups(groups).some((g) => synthesized.getLambda(id).VpcConfig?.SecurityGroupIds.includes(g)),
        )
        .map(({ id }) => id)
    const proxyGroups = synthesized.stack.getResource('AWS::RDS::DBProxy').VpcSecurityGroupIds
    const redisGroups = synthesized.stack.getResource('AWS::ElastiCache::ReplicationGroup').SecurityGroupIds
    expect(listClients(redisGroups)).toEqual(engineFunctionIds)
    expect(listClients(proxyGroups)).toEqual(engineFunctionIds)
    expect(listSourceGroups(synthesized.stack.getResource('AWS::RDS::DBInstance').VPCSecurityGroups)).toEqual(
      proxyGroups,
    )
    expect(rules).toHaveLength(3)
    for (const group of synthesized.stack.listResources('AWS::EC2::SecurityGroup'))
      expect(group.SecurityGroupIngress).toBeUndefined()

    const routed = synthesized.stack.listResources('AWS::EC2::Route').map((route) => route.RouteTableId)
    const withRoutes = synthesized.stack
      .listResources('AWS::EC2::SubnetRouteTableAssociation')
      .flatMap((each) => (routed.includes(each.RouteTableId) ? [each.SubnetId] : []))
    for (const type of ['AWS::ElastiCache::SubnetGroup', 'AWS::RDS::DBSubnetGroup']) {
      expect(
        synthesized.stack.getResource(type).SubnetIds.filter((id: string) => !withRoutes.includes(id)),
      ).toHaveLength(2)
    }
    expect(withRoutes).toEqual(expect.arrayContaining(synthesized.getLambda('start').VpcConfig.SubnetIds))
  })

  test('keeps the data, and everything that it refers to, when the stack is deleted', () => {
    const retained = synthesized.listRetained()
    expect(retained.map(({ Type }) => Type)).toEqual(
      expect.arrayContaining(['AWS::ElastiCache::ReplicationGroup', 'AWS::RDS::DBInstance']),
    )
    const referred = JSON.stringify(retained.map(({ Properties }) => Properties))
    const needed = Object.entries(synthesized.resources).filter(([id]) => referred.includes(`"${id}"`))
    expect(needed.filter(([, resource]) => !retained.includes(resource)).map(([id]) => id)).toEqual([])
    expect(retained.map(({ Type }) => Type)).not.toContain('AWS::EC2::NatGateway')
  })

  test('keeps the logical ids and the secret generators whose change would replace a store or a password', () => {
    const types = ['AWS::EC2::VPC', 'AWS::ElastiCache::ReplicationGroup', 'AWS::RDS::DBInstance']
    expect(types.map((type) => synthesized.stack.getResource(type).id)).toEqual([
      'TxyardVpc2B069869',
      'TxyardRedisCluster3BBB3863',
      'TxyardPostgresInstance1A48707A',
    ])
    const secrets = synthesized.stack.listResources('AWS::SecretsManager::Secret')
    expect(Object.fromEntries(secrets.map((each) => [each.id, each.GenerateSecretString]))).toMatchInlineSnapshot(`
      {
        "TxyardOperatorKey300432B2": {
          "ExcludePunctuation": true,
          "PasswordLength": 48,
        },
        "TxyardPostgresPasswordCE38F764": {
          "ExcludePunctuation": true,
          "GenerateStringKey": "password",
          "PasswordLength": 48,
          "SecretStringTemplate": "{"username":"txyard"}",
        },
        "TxyardRedisPassword832B0E36": {
          "ExcludePunctuation": true,
          "PasswordLength": 48,
        },
        "TxyardWebhookSecret802828CC": {
          "ExcludePunctuation": true,
          "PasswordLength": 48,
        },
      }
    `)
  })

  test('updates the runners first, and installs once every function and store is ready', () => {
    const runners = specs.filter((spec) => spec.nodeGroup).map(({ id }) => synthesized.getLambda(id).id)
    expect(synthesized.resources[synthesized.getLambda('start').id].DependsOn).toEqual(expect.arrayContaining(runners))
    const types = [
      'AWS::RDS::DBProxyTargetGroup',
      'AWS::ElastiCache::ReplicationGroup',
      'AWS::EC2::SecurityGroupIngress',
    ]
    const before = [
      ...specs.map(({ id }) => synthesized.getLambda(id)),
      ...types.flatMap((type) => synthesized.stack.listResources(type)),
    ]
    const install = synthesized.stack.getResource('Custom::TxyardInstall')
    expect(synthesized.resources[install.id].DependsOn).toEqual(expect.arrayContaining(before.map(({ id }) => id)))
    expect(install).toMatchObject({ Sweeper: 'pay-sweeper', Release: expect.stringMatching(/^[0-9a-f]{16}$/) })
    const natRoutes = synthesized.stack.listResources('AWS::EC2::Route').filter((route) => route.NatGatewayId)
    expect(synthesized.resources[synthesized.getLambda('sweeper').id].DependsOn).toEqual(
      expect.arrayContaining(natRoutes.map(({ id }) => id)),
    )
  })

  test('has a throttled HTTP API with access logs and a route for each of the catalog, and a tick each minute', () => {
    const keys = specs.flatMap(({ routes }) => routes.map(({ method, path }) => `${method} ${path}`))
    const routes = synthesized.stack.listResources('AWS::ApiGatewayV2::Route').map((route) => route.RouteKey)
    expect(routes.toSorted()).toEqual([...keys, '$default'].toSorted())
    expect(synthesized.stack.getResource('AWS::ApiGatewayV2::Stage')).toMatchObject({
      StageName: '$default',
      DefaultRouteSettings: { ThrottlingRateLimit: 1000, ThrottlingBurstLimit: 1000 },
      AccessLogSettings: { Format: expect.stringContaining('$context.requestId') },
    })
    expect(synthesized.stack.getResource('AWS::Events::Rule').ScheduleExpression).toBe('rate(1 minute)')
  })

  test('alarms on the first new unhandled event, and when an event buffer is over 80% full', () => {
    const getAlarm = (name: string) =>
      synthesized.stack.listResources('AWS::CloudWatch::Alarm').find((alarm) => alarm.AlarmName === `pay-${name}`)
    expect(getAlarm('unhandled-events')).toMatchObject({
      Metrics: [
        { Expression: 'DIFF(total)' },
        { Id: 'total', MetricStat: { Metric: { MetricName: 'EventsUnhandledTotal' } } },
      ],
      ComparisonOperator: 'GreaterThanThreshold',
      Threshold: 0,
      DatapointsToAlarm: 1,
    })
    expect(getAlarm('event-buffer-usage')).toMatchObject({
      MetricName: 'EventBufferUsage',
      ComparisonOperator: 'GreaterThanThreshold',
      Threshold: 80,
      DatapointsToAlarm: 1,
    })
  })

  test('has alarms that can notify, each with an entry in the runbook', () => {
    const alarms = synthesized.stack.listResources('AWS::CloudWatch::Alarm')
    const entries = new Set(alarms.map((alarm) => /See "(.+)"/.exec(alarm.AlarmDescription)![1]))
    const runbook = readFileSync(join(import.meta.dirname, '../../../docs/runbook.md'), 'utf8')
    const alarmSection = runbook.split(/^## /m).find((section) => section.startsWith('Alarms\n'))!
    expect([...entries]).toEqual([...alarmSection.matchAll(/^### (.+)$/gm)].map(([, heading]) => heading))
    for (const alarm of alarms)
      expect(alarm.AlarmActions).toEqual([synthesized.stack.getResource('AWS::SNS::Topic').ref])
    expect(alarms.filter((alarm) => alarm.TreatMissingData === 'breaching').map((alarm) => alarm.AlarmName)).toEqual([
      'pay-silent-sweeper',
    ])
    expect(synthesized.stack.getResource('AWS::SNS::TopicPolicy').PolicyDocument.Statement).toContainEqual(
      expect.objectContaining({ Effect: 'Allow', Principal: { Service: 'cloudwatch.amazonaws.com' } }),
    )
    synthesized.template.resourceCountIs('AWS::CloudWatch::Dashboard', 1)
  })
})

test('the sandbox profile is small, still encrypted, and retains no store', () => {
  const synthesized = synthesize('sandbox')
  const redis = synthesized.stack.getResource('AWS::ElastiCache::ReplicationGroup')
  expect(redis).toMatchObject({ CacheNodeType: 'cache.t4g.micro', NumCacheClusters: 1, TransitEncryptionEnabled: true })
  expect(redis.Durability).toBeUndefined()
  expect(synthesized.getVariables('archiver')).toMatchObject({
    TXYARD_REDIS_URL: `rediss://${redis.id}.PrimaryEndPoint.Address.invalid:6379`,
    TXYARD_REDIS_CLUSTER: 'false',
    NODE_EXTRA_CA_CERTS: '/var/runtime/ca-cert.pem',
  })
  synthesized.template.resourceCountIs('AWS::RDS::DBProxy', 0)
  synthesized.template.resourceCountIs('AWS::EC2::NatGateway', 1)
  // These two are the REST API's logging role for the whole region.
  expect(synthesized.listRetained().map(({ Type }) => Type)).toEqual(['AWS::IAM::Role', 'AWS::ApiGateway::Account'])
})

describe('options', () => {
  let synthesized: Synthesized
  beforeAll(() => void (synthesized = synthesize('tuned', readRecommendedFlags())))

  test('size the stores and the functions', () => {
    expect(synthesized.stack.getResource('AWS::ElastiCache::ReplicationGroup')).toMatchObject({
      CacheNodeType: 'cache.r7g.xlarge',
      NumNodeGroups: 2,
      ReplicasPerNodeGroup: 2,
    })
    expect(synthesized.stack.getResource('AWS::RDS::DBInstance')).toMatchObject({
      DBInstanceClass: 'db.m7g.large',
      AllocatedStorage: '400',
    })
    const memory = ['start', 'step-runner-master', 'step-runner-payouts'].map(
      (id) => synthesized.getLambda(id).MemorySize,
    )
    expect(memory).toEqual([1024, 2048, 3000])
    expect(synthesized.getLambda('step-runner-payouts').ReservedConcurrentExecutions).toBe(40)
    expect(synthesized.getVariables('webhook-delivery')).toMatchObject({
      TXYARD_SHARDS: '8',
      TXYARD_NAMESPACE: 'eu',
      TXYARD_MAX_RUNNERS: '4',
      TXYARD_LOG_LEVEL: 'debug',
      TXYARD_ALLOWED_WEBHOOK_HOSTS: 'ledger.internal,10.1.0.0/16',
      TXYARD_WEBHOOK_OVERLAP_HOURS: '48',
    })
    const memoryAlarms = synthesized.stack
      .listResources('AWS::CloudWatch::Alarm')
      .filter((each) => each.AlarmName.includes('redis-memory'))
    expect(memoryAlarms.map((each) => each.Dimensions[0].Value.slice(-9))).toEqual(['-0001-001', '-0002-001'])
  })

  test("give a node group's and a webhook's variables, secrets and grants to it alone", () => {
    const listAllowedFunctions = (action: string, resource: string) =>
      specs.map(({ id }) => id).filter((id) => synthesized.isAllowed(id, action, resource))
    expect(listAllowedFunctions('secretsmanager:GetSecretValue', imported.bank)).toEqual(['step-runner-payouts'])
    expect(listAllowedFunctions('secretsmanager:GetSecretValue', imported.psp)).toEqual(['endpoint-psp'])
    expect(listAllowedFunctions('sns:Publish', 'arn:aws:sns:us-east-1:123456789012:receipts')).toEqual([
      'step-runner-payouts',
    ])
    expect(synthesized.getVariables('step-runner-payouts')).toMatchObject({ GREETING: 'hello', BANK: 'north' })
    expect(synthesized.getVariables('step-runner-master').BANK).toBeUndefined()
    expect(JSON.parse(synthesized.getVariables('endpoint-psp').TXYARD_APP_SECRETS)).toEqual({
      PSP_SECRET: { arn: imported.psp, field: 'signing' },
    })
  })

  test('make a REST API that passes bytes through, and whose URL can be in the environment of a runner', () => {
    const api = synthesized.stack.getResource('AWS::ApiGateway::RestApi')
    expect(api.BinaryMediaTypes).toEqual(['*/*'])
    const stage = synthesized.stack.getResource('AWS::ApiGateway::Stage')
    expect(stage.MethodSettings[0]).toMatchObject({ ThrottlingRateLimit: 50, ThrottlingBurstLimit: 20 })
    const methods = synthesized.stack.listResources('AWS::ApiGateway::Method')
    expect(methods.filter((each) => each.HttpMethod !== 'ANY')).toHaveLength(
      specs.flatMap((each) => each.routes).length,
    )
    expect(methods.filter((each) => each.HttpMethod === 'ANY')).toHaveLength(
      synthesized.stack.listResources('AWS::ApiGateway::Resource').length + 1,
    )
    expect(synthesized.getVariables('step-runner-master').CALLBACK_URL).toBe(
      `https://${api.ref}.execute-api.us-east-1.invalid/${stage.StageName}/webhooks/psp`,
    )
  })

  test("let a user's own function connect", () => {
    const { TXYARD_OPERATOR_KEY_ARN: _key, GREETING: _greeting, ...needed } = synthesized.getVariables('start')
    expect(synthesized.getVariables('own')).toEqual(needed)
    expect(
      synthesized.isAllowed('own', 'secretsmanager:GetSecretValue', synthesized.getSecretArn('RedisPassword')),
    ).toBe(true)
    expect(synthesized.isAllowed('own', 'lambda:InvokeFunction', getLambdaArn('pay-sweeper'))).toBe(true)
    const [group] = synthesized.getLambda('own').VpcConfig.SecurityGroupIds
    const rules = synthesized.stack
      .listResources('AWS::EC2::SecurityGroupIngress')
      .filter((rule) => rule.SourceSecurityGroupId === group)
    expect(rules.map((rule) => rule.ToPort).toSorted((a, b) => a - b)).toEqual([5432, 6379])
  })
})

test('an existing VPC and existing stores are used, not created', () => {
  const synthesized = synthesize('existing')
  expect(synthesized.warnings).toEqual([expect.stringContaining('set redis.memoryMetric')])
  expect(Object.values(synthesized.resources).filter(({ Type }) => /::(VPC$|ElastiCache|RDS)/.test(Type))).toEqual([])
  expect(synthesized.getLambda('start').VpcConfig.SubnetIds).toEqual(['subnet-0000000a', 'subnet-0000000b'])
  expect(synthesized.getVariables('start')).toMatchObject({
    TXYARD_REDIS_URL: 'rediss://memorydb.test:6379',
    TXYARD_REDIS_CLUSTER: 'true',
    TXYARD_REDIS_SECRET_ARN: imported.redis,
    TXYARD_DATABASE_URL: 'postgres://postgres.test:6432/ledger?sslmode=verify-full',
    TXYARD_DATABASE_SECRET_ARN: imported.db,
  })
  expect(
    synthesized.stack.listResources('AWS::EC2::SecurityGroupIngress').map((rule) => [rule.GroupId, rule.ToPort]),
  ).toEqual([
    ['sg-0000000a', 6379],
    ['sg-0000000b', 6432],
  ])
})

test('a secret with its own key, and a function that connects, can each be in another stack', () => {
  const main = createStack(join(tempDirectory, 'stacks'))
  const [keys, shop] = [new CdkStack(main.node.root, 'Keys'), new CdkStack(main.node.root, 'Shop')]
  const BANK_KEY = new Secret(keys, 'Bank', { encryptionKey: new Key(keys, 'Key') })
  const txyard = new Txyard(main, 'Txyard', { app, nodeGroups: { payouts: { secrets: { BANK_KEY } } } })
  txyard.grantConnect(createUserFunction(shop, txyard))
  const { stacks: all } = (main.node.root as App).synth()
  const dependencies = all.map((each) => [
    each.id,
    each.dependencies.map(({ id }) => id).filter((id) => !id.includes('.')),
  ])
  expect(Object.fromEntries(dependencies)).toEqual({ Keys: [], Payments: ['Keys'], Shop: ['Payments'] })
  expect(JSON.stringify(all.find(({ id }) => id === 'Payments')!.template)).toContain('kms:Decrypt')
})
