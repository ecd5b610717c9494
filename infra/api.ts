import { RemovalPolicy, Stack } from 'aws-cdk-lib'
import * as rest from 'aws-cdk-lib/aws-apigateway'
import * as http from 'aws-cdk-lib/aws-apigatewayv2'
import { HttpLambdaIntegration } from 'aws-cdk-lib/aws-apigatewayv2-integrations'
import type { Metric } from 'aws-cdk-lib/aws-cloudwatch'
import { LogGroup, type LogGroupProps } from 'aws-cdk-lib/aws-logs'
import { Construct } from 'constructs'
import { fallbackFunctionId } from '../functions/catalog.ts'
import { suppressNagRules } from './nag-suppressions.ts'
import type { Functions } from './functions.ts'
import type { ApiOptions } from './options.ts'

export interface Api {
  readonly gateway: http.HttpApi | rest.RestApi
  /** Has no trailing slash. It depends on no function, so a function's environment can include it. */
  readonly url: string
  readonly metrics: { readonly requests: Metric; readonly serverErrors: Metric; readonly latency: Metric }
}

interface ApiSettings {
  name: string
  functions: Functions
  accessLogs: LogGroup
  rateLimit: number
  burstLimit: number
}

/** The path is logged without its query, which can contain an externalId. */
const accessLogFormat = rest.AccessLogFormat.custom(
  JSON.stringify({
    requestId: '$context.requestId',
    time: '$context.requestTimeEpoch',
    ip: '$context.identity.sourceIp',
    method: '$context.httpMethod',
    path: '$context.path',
    status: '$context.status',
    bytes: '$context.responseLength',
    latencyMs: '$context.responseLatency',
    error: '$context.error.responseType',
  }),
)

const authenticationReason = "The functions check the API key, or a provider's signature, on every route that has data."

export function createApi(
  parent: Construct,
  name: string,
  functions: Functions,
  { type = 'http', rateLimit = 1000, burstLimit = 1000 }: ApiOptions,
  logs: LogGroupProps,
): Api {
  const scope = new Construct(parent, 'Api')
  const settings = { name, functions, accessLogs: new LogGroup(scope, 'AccessLogs', logs), rateLimit, burstLimit }
  suppressNagRules(scope, { APIG4: authenticationReason })
  return type === 'rest' ? createRestApi(scope, settings) : createHttpApi(scope, settings)
}

function createHttpApi(scope: Construct, { name, functions, accessLogs, ...throttle }: ApiSettings): Api {
  const integrations = new Map(
    functions.all.map(({ spec, lambda }) => [
      spec.id,
      new HttpLambdaIntegration(spec.id, lambda, { scopePermissionToRoute: false }),
    ]),
  )
  const gateway = new http.HttpApi(scope, 'Http', {
    apiName: name,
    createDefaultStage: false,
    // The permission for a whole API needs a method and a path in the source ARN, and the default route's has neither.
    defaultIntegration: new HttpLambdaIntegration('fallback', functions.get(fallbackFunctionId)),
  })
  for (const { spec } of functions.all) {
    const integration = integrations.get(spec.id) as HttpLambdaIntegration
    for (const { method, path } of spec.routes) {
      gateway.addRoutes({ path, methods: [http.HttpMethod[method]], integration })
    }
  }
  gateway.addStage('Stage', {
    stageName: '$default',
    autoDeploy: true,
    throttle,
    accessLogSettings: { destination: new http.LogGroupLogDestination(accessLogs), format: accessLogFormat },
  })
  return { gateway, url: gateway.apiEndpoint, metrics: getApiMetrics(gateway) }
}

function createRestApi(scope: Construct, { name, functions, accessLogs, rateLimit, burstLimit }: ApiSettings): Api {
  const stageName = 'live'
  const gateway = new rest.RestApi(scope, 'Rest', {
    restApiName: name,
    endpointTypes: [rest.EndpointType.REGIONAL],
    // A provider's signature covers the raw body, so the gateway must not decode it.
    binaryMediaTypes: ['*/*'],
    // A REST API logs through one role for the whole region, which other APIs may also use.
    cloudWatchRole: true,
    cloudWatchRoleRemovalPolicy: RemovalPolicy.RETAIN,
    deployOptions: {
      stageName,
      throttlingRateLimit: rateLimit,
      throttlingBurstLimit: burstLimit,
      accessLogDestination: new rest.LogGroupLogDestination(accessLogs),
      accessLogFormat,
    },
  })
  gateway.node.tryRemoveChild('Endpoint')
  const createIntegration = (id: string): rest.Integration =>
    new rest.LambdaIntegration(functions.get(id), { scopePermissionToMethod: false })
  for (const { spec } of functions.all) {
    for (const { method, path } of spec.routes) {
      gateway.root.resourceForPath(path).addMethod(method, createIntegration(spec.id))
    }
  }
  // Without ANY, a REST API responds to an unknown method or path with its own 403.
  gateway.root.addResource('{proxy+}')
  for (const resource of gateway.root.node.findAll()) {
    if (resource instanceof rest.ResourceBase) resource.addMethod('ANY', createIntegration(fallbackFunctionId))
  }
  suppressNagRules(gateway, {
    COG4: authenticationReason,
    APIG2: 'The functions validate each request, and name the invalid field.',
    APIG3: 'The allowed callers and providers depend on the user, who can attach a web ACL to `api`.',
    APIG6: 'Execution logs would contain parts of requests; the access log has one line for each.',
    IAM4: "API Gateway's own policy is the one that it requires of its logging role.",
  })
  const { region, urlSuffix } = Stack.of(scope)
  const url = `https://${gateway.restApiId}.execute-api.${region}.${urlSuffix}/${stageName}`
  return { gateway, url, metrics: getApiMetrics(gateway) }
}

function getApiMetrics(gateway: Api['gateway']): Api['metrics'] {
  return {
    requests: gateway.metricCount({ statistic: 'SampleCount' }),
    serverErrors: gateway.metricServerError({ statistic: 'Sum' }),
    latency: gateway.metricLatency({ statistic: 'p50' }),
  }
}
