// The CDK app for LocalStack's free tier, which has no HTTP API, ElastiCache, RDS or custom resources.
import { App, CfnOutput, SecretValue, Stack } from 'aws-cdk-lib'
import type { RestApi } from 'aws-cdk-lib/aws-apigateway'
import { CfnFunction } from 'aws-cdk-lib/aws-lambda'
import { Secret } from 'aws-cdk-lib/aws-secretsmanager'
import { sweeperSchedule } from '../functions/catalog.ts'
import { Txyard } from '../infra/index.ts'
import { receiverHost, runtimeName, stackName } from './constants.ts'

const app = new App()
const stack = new Stack(app, stackName)
const login = SecretValue.unsafePlainText(JSON.stringify({ username: 'txyard', password: 'txyard' }))
const txyard = new Txyard(stack, 'Txyard', {
  app: app.node.getContext('txyardApp'),
  name: 'txyard',
  profile: 'sandbox',
  vpc: 'none',
  api: { type: 'rest' },
  redis: { host: 'redis', cluster: false, tls: false },
  postgres: {
    host: 'postgres',
    database: 'txyard',
    tls: false,
    secret: new Secret(stack, 'Postgres', { secretStringValue: login }),
  },
  allowedWebhookHosts: [receiverHost, 'host.docker.internal'],
})

// The deploy script installs the release itself, from these outputs.
txyard.node.tryRemoveChild('Install')
txyard.node.tryRemoveChild('Monitoring')
for (const construct of txyard.node.findAll()) if (construct instanceof CfnFunction) construct.runtime = runtimeName
const api = txyard.api as RestApi
const outputs = {
  Sweeper: txyard.function(sweeperSchedule.functionId).functionName,
  Release: txyard.release,
  ApiPath: `/_aws/execute-api/${api.restApiId}/${api.deploymentStage.stageName}`,
}
for (const [name, value] of Object.entries(outputs)) new CfnOutput(stack, name, { value })
