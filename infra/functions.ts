import { createHash } from 'node:crypto'
import { Duration, Stack, Token } from 'aws-cdk-lib'
import { type IConnectable, Port, SecurityGroup } from 'aws-cdk-lib/aws-ec2'
import { PolicyStatement } from 'aws-cdk-lib/aws-iam'
import { type Function as LambdaFunction, RecursiveLoop } from 'aws-cdk-lib/aws-lambda'
import type { LogGroupProps } from 'aws-cdk-lib/aws-logs'
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager'
import { Construct } from 'constructs'
import {
  getFunctionName,
  type FunctionSpec,
  type HandlerName,
  type SecretName,
  secretVariables,
  sweeperSchedule,
  variables,
} from '../functions/catalog.ts'
import { type Bundle, bundleHandler, consoleDirectory, getBuildDirectory } from './bundling/bundles.ts'
import type { CompiledApp } from './bundling/compile-app.ts'
import { createLambda, getFunctionArn } from './lambda.ts'
import type { Network } from './network.ts'
import type { AppFunctionOptions, TxyardProps } from './options.ts'
import { grantSecret, getSecretId } from './secrets.ts'
import type { Store } from './stores/store.ts'

export const metricsNamespace = 'txyard'

export interface FunctionsProps {
  readonly app: CompiledApp
  readonly options: TxyardProps
  readonly prefix: string
  readonly specs: readonly FunctionSpec[]
  readonly network: Network | undefined
  readonly stores: { readonly redis: Store; readonly database: Store }
  readonly secrets: Readonly<Record<SecretName, ISecret | undefined>>
  readonly logs: LogGroupProps
}

export interface DeployedFunction {
  readonly spec: FunctionSpec
  readonly lambda: LambdaFunction
}

/** One Lambda function for each catalog entry, with its own least-privilege role. */
export class Functions extends Construct {
  readonly all: readonly DeployedFunction[]
  /** Environment variables that must be identical for `connect()` and every function that uses the stores. */
  readonly settings: Readonly<Record<string, string>>
  /** Hash of the bundles and plain variables. When it changes, runners that still have the previous values drain. */
  readonly release: string
  readonly #props: FunctionsProps
  readonly #bundles = new Map<HandlerName, Bundle>()
  readonly #clientGroups: SecurityGroup[] = []

  constructor(scope: Construct, id: string, props: FunctionsProps) {
    super(scope, id)
    this.#props = props
    const { options, network, stores } = props
    this.settings = toEnvironment({
      [variables.functionPrefix]: props.prefix,
      [variables.shards]: options.shards ?? 1,
      [variables.namespace]: options.namespace,
      [variables.maxRunners]: options.maxRunners,
      [variables.logLevel]: options.logLevel,
      [variables.allowedWebhookHosts]: options.allowedWebhookHosts?.join(','),
    })
    if (network) {
      for (const [name, store] of Object.entries(stores)) {
        const group = new SecurityGroup(this, `${name}-clients`, { vpc: network.vpc })
        this.#clientGroups.push(group)
        allowStoreAccess(group, store)
      }
    }

    this.all = props.specs.map((spec) => ({ spec, lambda: this.#createFunction(spec) }))
    this.#addRunnerDependencies()

    const environments = [
      this.settings,
      options.environment,
      ...props.specs.map((s) => this.#getOverrides(s).environment),
    ]
    const hashes = [...this.#bundles.values()].map(({ hash }) => hash)
    const content = JSON.stringify([hashes, environments.map(omitTokens)])
    this.release = createHash('sha256').update(content).digest('hex').slice(0, 16)
  }

  get(id: string): LambdaFunction {
    const found = this.all.find(({ spec }) => spec.id === id)
    if (!found) throw new Error(`Unknown function id ${id}. Valid ids: ${this.all.map((f) => f.spec.id).join(', ')}`)
    return found.lambda
  }

  /** Grants a user's function the variables, permissions and network access that `connect()` needs. */
  grantConnect(lambda: LambdaFunction): void {
    const { network, stores } = this.#props
    if (network && !lambda.isBoundToVpc) {
      throw new Error(`${lambda.node.path} cannot reach Redis: create it with the \`vpc\` of the Txyard construct`)
    }
    this.#grantEngineAccess(lambda)
    if (network) for (const store of Object.values(stores)) allowStoreAccess(lambda, store)
  }

  #createFunction(spec: FunctionSpec): LambdaFunction {
    const { options, prefix, network, logs } = this.#props
    const overrides = this.#getOverrides(spec)
    const usesStores = spec.secrets.includes('redis')
    const lambda = createLambda(
      this,
      spec.id,
      {
        functionName: getFunctionName(prefix, spec.id),
        code: this.#getBundle(spec.handler).code,
        timeout: Duration.seconds(spec.timeoutSeconds),
        memorySize: overrides.memoryMb ?? options.memoryMb?.[spec.handler] ?? spec.memoryMb,
        reservedConcurrentExecutions: overrides.reservedConcurrency,
        ...(usesStores && { layers: options.bundling?.layers?.slice() }),
        ...(usesStores &&
          network && {
            vpc: network.vpc,
            vpcSubnets: network.functionSubnets,
            securityGroups: [...this.#clientGroups, ...(overrides.securityGroups ?? [])],
          }),
        // Workers invoke each other indefinitely, which loop detection would stop. The engine limits their number.
        // An invocation request carries no work and the engine repeats it as needed, so Lambda need not retry it.
        ...(spec.worker && { recursiveLoop: RecursiveLoop.ALLOW, retryAttempts: 0, maxEventAge: Duration.minutes(1) }),
      },
      logs,
    )
    if (usesStores) this.#grantEngineAccess(lambda, spec.secrets)
    if (overrides.secrets) grantAppSecrets(lambda, overrides.secrets)
    addEnvironment(lambda, {
      ...(usesStores && options.environment),
      ...overrides.environment,
      ...this.#getVariables(spec),
    })
    overrides.grants?.(lambda)
    return lambda
  }

  #getBundle(handler: HandlerName): Bundle {
    const bundle =
      this.#bundles.get(handler) ?? bundleHandler(getBuildDirectory(this, handler), handler, this.#props.app)
    this.#bundles.set(handler, bundle)
    return bundle
  }

  #getOverrides({ nodeGroup, webhook }: FunctionSpec): AppFunctionOptions {
    const { nodeGroups, webhooks } = this.#props.options
    return (nodeGroup ? nodeGroups?.[nodeGroup] : webhook ? webhooks?.[webhook] : undefined) ?? {}
  }

  #getVariables(spec: FunctionSpec): Record<string, string> {
    const overlap = this.#props.options.webhookSecretOverlap
    return toEnvironment({
      ...spec.environment,
      [variables.metricsNamespace]: spec.id === sweeperSchedule.functionId ? metricsNamespace : undefined,
      [variables.consoleDirectory]: spec.handler === 'console' ? consoleDirectory : undefined,
      [variables.webhookOverlapHours]: spec.secrets.includes('webhookSecret') ? overlap?.toHours() : undefined,
    })
  }

  /** Grants what the engine needs in any function (both stores, and invoking the workers), plus `secretNames`. */
  #grantEngineAccess(lambda: LambdaFunction, secretNames: readonly SecretName[] = []): void {
    const { secrets, specs, prefix, stores } = this.#props
    addEnvironment(lambda, this.settings)
    for (const store of Object.values(stores)) addEnvironment(lambda, store.environment)
    for (const name of new Set<SecretName>(['redis', 'database', ...secretNames])) {
      const secret = secrets[name]
      if (!secret) continue
      grantSecret(secret, lambda)
      lambda.addEnvironment(secretVariables[name], getSecretId(secret))
    }
    const workers = specs
      .filter((spec) => spec.worker)
      .map((spec) => getFunctionArn(this, getFunctionName(prefix, spec.id)))
    lambda.addToRolePolicy(new PolicyStatement({ actions: ['lambda:InvokeFunction'], resources: workers }))
  }

  /** Updates the runners first, so that no function starts a transaction whose step types the runners lack. */
  #addRunnerDependencies(): void {
    const runners = this.all.filter(({ spec }) => spec.nodeGroup).map(({ lambda }) => getCfnResource(lambda))
    for (const { spec, lambda } of this.all) if (!spec.nodeGroup) getCfnResource(lambda).node.addDependency(...runners)
  }
}

function getCfnResource(lambda: LambdaFunction): Construct {
  return lambda.node.defaultChild as Construct
}

function grantAppSecrets(lambda: LambdaFunction, secrets: NonNullable<AppFunctionOptions['secrets']>): void {
  const sources = Object.entries(secrets).map(([name, source]) => {
    const { secret, field } = 'field' in source ? source : { secret: source, field: undefined }
    grantSecret(secret, lambda)
    return [name, field === undefined ? getSecretId(secret) : { arn: getSecretId(secret), field }]
  })
  lambda.addEnvironment(variables.appSecrets, Stack.of(lambda).toJsonString(Object.fromEntries(sources)))
}

/** The rules are created in the stack of `client`, which may depend on the store's stack, but not the reverse. */
function allowStoreAccess(client: IConnectable, { securityGroup, port }: Store): void {
  if (!securityGroup) return
  for (const group of client.connections.securityGroups) {
    securityGroup.addIngressRule(group, Port.tcp(port), 'txyard', true)
    if (!group.allowAllOutbound) group.addEgressRule(securityGroup, Port.tcp(port), 'txyard')
  }
}

function addEnvironment(lambda: LambdaFunction, environment: Readonly<Record<string, string>>): void {
  for (const [name, value] of Object.entries(environment)) lambda.addEnvironment(name, value)
}

/** Converts `values` to strings, and omits those that are undefined. */
function toEnvironment(values: Record<string, string | number | undefined>): Record<string, string> {
  return Object.fromEntries(Object.entries(values).flatMap(([k, v]) => (v === undefined ? [] : [[k, String(v)]])))
}

/** Returns the variables whose values are resolved at synthesis. */
export function omitTokens(environment: Readonly<Record<string, string>> = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(environment).filter(([, value]) => !Token.isUnresolved(value)))
}
