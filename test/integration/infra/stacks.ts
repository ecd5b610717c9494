// Stacks that together cover every option.
import { readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'
import { App, Duration, Stack } from 'aws-cdk-lib'
import { InstanceType, SecurityGroup, Vpc } from 'aws-cdk-lib/aws-ec2'
import { Code, Function as LambdaFunction, Runtime } from 'aws-cdk-lib/aws-lambda'
import { RetentionDays } from 'aws-cdk-lib/aws-logs'
import { Secret } from 'aws-cdk-lib/aws-secretsmanager'
import { Topic } from 'aws-cdk-lib/aws-sns'
import { Txyard } from '../../../infra/index.ts'

export const app = join(import.meta.dirname, 'app.ts')

const getSecretArn = (name: string) => `arn:aws:secretsmanager:us-east-1:123456789012:secret:${name}-a1b2c3`
export const imported = {
  bank: getSecretArn('bank'),
  psp: getSecretArn('psp'),
  db: getSecretArn('db'),
  redis: getSecretArn('redis'),
}

function importSecret(stack: Stack, name: keyof typeof imported) {
  return Secret.fromSecretCompleteArn(stack, name, imported[name])
}

/** The flags that `cdk init` sets, which a project made by `txyard init` does not have. */
export function readRecommendedFlags() {
  const library = dirname(createRequire(import.meta.url).resolve('aws-cdk-lib'))
  return JSON.parse(readFileSync(join(library, 'recommended-feature-flags.json'), 'utf8'))
}

export function createUserFunction(stack: Stack, { vpc }: Txyard) {
  const code = Code.fromInline('exports.handler = async () => {}')
  return new LambdaFunction(stack, 'Own', {
    functionName: 'own',
    runtime: Runtime.NODEJS_26_X,
    handler: 'index.handler',
    code,
    vpc,
  })
}

export const stacks = {
  production: (stack: Stack) => new Txyard(stack, 'Txyard', { app, name: 'pay' }),

  sandbox: (stack: Stack) => new Txyard(stack, 'Txyard', { app, profile: 'sandbox', api: { type: 'rest' } }),

  tuned(stack: Stack) {
    const receipts = Topic.fromTopicArn(stack, 'Receipts', 'arn:aws:sns:us-east-1:123456789012:receipts')
    const txyard = new Txyard(stack, 'Txyard', {
      app,
      name: 'pay',
      shards: 8,
      namespace: 'eu',
      maxRunners: 4,
      redis: { nodeType: 'cache.r7g.xlarge', primaries: 2, replicas: 2 },
      postgres: { instanceType: new InstanceType('m7g.large'), storageGb: 400 },
      api: { type: 'rest', rateLimit: 50, burstLimit: 20 },
      memoryMb: { start: 1024, 'step-runner': 2048 },
      environment: { GREETING: 'hello' },
      nodeGroups: {
        payouts: {
          environment: { BANK: 'north' },
          secrets: { BANK_KEY: importSecret(stack, 'bank') },
          grants: (fn) => receipts.grantPublish(fn),
          memoryMb: 3000,
          reservedConcurrency: 40,
        },
      },
      webhooks: { psp: { secrets: { PSP_SECRET: { secret: importSecret(stack, 'psp'), field: 'signing' } } } },
      allowedWebhookHosts: ['ledger.internal', '10.1.0.0/16'],
      webhookSecretOverlap: Duration.days(2),
      logLevel: 'debug',
      logRetention: RetentionDays.ONE_YEAR,
      alarmTopic: receipts,
    })
    txyard.function('step-runner-master').addEnvironment('CALLBACK_URL', `${txyard.url}/webhooks/psp`)
    txyard.grantConnect(createUserFunction(stack, txyard))
    return txyard
  },

  existing(stack: Stack) {
    const vpc = Vpc.fromVpcAttributes(stack, 'Vpc', {
      vpcId: 'vpc-0a1b2c3d',
      availabilityZones: ['us-east-1a', 'us-east-1b'],
      privateSubnetIds: ['subnet-0000000a', 'subnet-0000000b'],
      privateSubnetRouteTableIds: ['rtb-0000000a', 'rtb-0000000b'],
    })
    const importGroup = (id: string) => SecurityGroup.fromSecurityGroupId(stack, id, id)
    return new Txyard(stack, 'Txyard', {
      app,
      name: 'pay',
      vpc,
      redis: {
        host: 'memorydb.test',
        cluster: true,
        secret: importSecret(stack, 'redis'),
        securityGroup: importGroup('sg-0000000a'),
      },
      postgres: {
        host: 'postgres.test',
        port: 6432,
        database: 'ledger',
        secret: importSecret(stack, 'db'),
        securityGroup: importGroup('sg-0000000b'),
      },
    })
  },
}

export function createStack(outdir: string, context: Record<string, unknown> = {}) {
  return new Stack(new App({ outdir, context }), 'Payments')
}
