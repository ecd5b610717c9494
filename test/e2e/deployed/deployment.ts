// Runs a production template on loopback: the bundles that `cdk synth` made, with its variables, roles and routes.
// It does not import vitest, so a fault run can use it too.
import { randomUUID } from 'node:crypto'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import { createGatewayListener } from '../../../cli/aws/gateway.ts'
import { removeDirectory, createTempDirectory } from '../../support/launch.ts'
import { type Assembly, getAttributePlaceholder, Stack } from './assembly.ts'
import { type AwsCall, createAwsEndpoint, type AwsHooks } from './aws-endpoint.ts'
import { createRouter } from './http-api.ts'
import { canServiceInvoke } from './iam.ts'
import { type LambdaHooks, LambdaService } from './lambda-service.ts'
import { startServer } from './listen.ts'
import { SecretsManager } from './secrets-manager.ts'
import { startStores, type StoreOptions } from './stores.ts'

export interface DeploymentOptions extends StoreOptions, LambdaHooks, AwsHooks {
  /** How often the schedule fires; each minute by default, as in the template. With false, call `tick`. */
  tickMs?: number | false
}

export type Deployment = Awaited<ReturnType<typeof startDeployment>>

function getFunctionName(arn: string) {
  return arn.split(':').at(-1)!
}

/** Sends the custom resource its event, as CloudFormation does, and throws the failure reason, if any. */
async function runCustomResource(stack: Stack, lambda: LambdaService, RequestType: string) {
  const { id, ref: _, ...ResourceProperties } = stack.getResource('Custom::TxyardInstall')
  let result: any
  const bucket = await startServer(
    createServer((request, response) => {
      if (request.headers['content-type']) return void response.writeHead(403).end()
      void json(request).then((body) => {
        result = body
        response.end()
      })
    }),
  )
  const ids = { StackId: 'stack', RequestId: randomUUID(), LogicalResourceId: id }
  await lambda
    .invoke(getFunctionName(ResourceProperties.ServiceToken), {
      RequestType,
      ResponseURL: bucket.url,
      ResourceProperties,
      ...ids,
    })
    .finally(() => bucket.close())
  if (result?.RequestId !== ids.RequestId || !result.PhysicalResourceId)
    throw new Error(`The installer sent no valid response to request ${ids.RequestId}`)
  if (result.Status !== 'SUCCESS') throw new Error(result.Reason)
}

export async function startDeployment(assembly: Assembly, options: DeploymentOptions = {}) {
  let stack = new Stack(assembly)
  let route = createRouter(stack)
  await using cleanup = new AsyncDisposableStack()
  const directory = cleanup.adopt(createTempDirectory('deployed'), removeDirectory)
  const secrets = new SecretsManager()
  secrets.deploy(stack)
  const stores = await startStores(stack, secrets, directory, options)
  cleanup.defer(stores.stop)

  /** Calls that a role did not allow. */
  const denied: AwsCall[] = []
  /** Invocations that threw, crashed or timed out. */
  const errors: unknown[] = []
  let stopped = false
  function onError(error: unknown) {
    if (!stopped) errors.push(error)
  }
  const lambda = new LambdaService(options)
  cleanup.defer(() => lambda.stop())
  const services = { lambda, secrets, onError, onDenied: (call: AwsCall) => denied.push(call) }
  const aws = await startServer(createServer(createAwsEndpoint(services, options)))
  cleanup.defer(aws.close)
  const api = await startServer(
    createServer(createGatewayListener(async (event) => lambda.invoke(route(event), event), onError)),
  )
  cleanup.defer(api.close)

  async function deploy(next: Assembly, requestType = 'Update') {
    stack = new Stack(next)
    secrets.deploy(stack)
    lambda.deploy(stack, (variables) => ({ ...stores.resolveEnvironment(variables), AWS_ENDPOINT_URL: aws.url }))
    route = createRouter(stack)
    await runCustomResource(stack, lambda, requestType)
  }

  async function tick() {
    const { id, Targets } = stack.getResource('AWS::Events::Rule')
    const [{ Arn, Input }] = Targets
    if (!canServiceInvoke(stack, 'events.amazonaws.com', getAttributePlaceholder(id, 'Arn'), Arn)) {
      throw new Error(`EventBridge may not invoke ${Arn}`)
    }
    await lambda.invoke(getFunctionName(Arn), JSON.parse(Input))
  }

  const { tickMs = 60_000 } = options
  const schedule = tickMs ? setInterval(() => void tick().catch(onError), tickMs) : undefined
  cleanup.defer(() => {
    stopped = true
    clearInterval(schedule)
  })

  await deploy(assembly, 'Create')
  const resources = cleanup.move()
  return {
    url: api.url,
    operatorKey: secrets.getValue(stack.getOutput('TxyardOperatorKeySecret')),
    getStack: () => stack,
    lambda,
    secrets,
    stores,
    denied,
    errors,
    /** Updates the functions to another assembly's, and installs it. */
    deploy,
    tick,
    stop: () => resources.disposeAsync(),
  }
}
