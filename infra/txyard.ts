import { resolve } from 'node:path'
import { Annotations, CfnOutput, Duration, Names, RemovalPolicy, Stack, Token } from 'aws-cdk-lib'
import type { Alarm } from 'aws-cdk-lib/aws-cloudwatch'
import type { IVpc } from 'aws-cdk-lib/aws-ec2'
import { Rule, RuleTargetInput, Schedule } from 'aws-cdk-lib/aws-events'
import { LambdaFunction as LambdaTarget } from 'aws-cdk-lib/aws-events-targets'
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda'
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager'
import type { ITopic } from 'aws-cdk-lib/aws-sns'
import { Construct } from 'constructs'
import { listFunctions, sweeperSchedule } from '../functions/catalog.ts'
import { type Api, createApi } from './api.ts'
import { getBuildDirectory } from './bundling/bundles.ts'
import { compileApp } from './bundling/compile-app.ts'
import { describeApp } from './bundling/describe-app.ts'
import { validateAppNames, validateOptions } from './validate-options.ts'
import { Functions, omitTokens } from './functions.ts'
import { createInstallResource } from './install.ts'
import { createAlarms, createAlarmTopic } from './monitoring/alarms.ts'
import { createDashboard } from './monitoring/dashboard.ts'
import { resolveNetwork } from './network.ts'
import type { TxyardProps } from './options.ts'
import { profiles } from './profiles.ts'
import { generateSecret, getSecretId } from './secrets.ts'
import { resolvePostgres } from './stores/postgres.ts'
import { resolveRedis } from './stores/redis.ts'

/** A complete deployment of one app: its API, functions, stores, secrets and alarms. */
export class Txyard extends Construct {
  /** The API's URL, without a trailing slash. */
  readonly url: string
  /** For a custom domain or a web ACL. */
  readonly api: Api['gateway']
  readonly vpc: IVpc | undefined
  readonly operatorKey: ISecret
  readonly webhookSecret: ISecret
  readonly alarmTopic: ITopic
  readonly alarms: readonly Alarm[]
  /** The release id that the deploy installs: a hash of the bundles and their plain variables. */
  readonly release: string
  readonly #functions: Functions

  constructor(scope: Construct, id: string, props: TxyardProps) {
    super(scope, id)
    validateOptions(props)
    const app = compileApp(resolve(props.app), getBuildDirectory(this, 'app'), props.bundling ?? {})
    const appDescription = describeApp(app, omitTokens(props.environment))
    validateAppNames(props, appDescription)

    const profile = profiles[props.profile ?? 'production']
    const prefix = props.name ?? getDefaultName(this)
    const logs = { ...profile.logs, retention: props.logRetention ?? profile.logs.retention }
    const network = resolveNetwork(this, props, { ...profile, logs })
    const redis = resolveRedis(this, props.redis ?? {}, network, profile)
    const database = resolvePostgres(this, props.postgres ?? {}, network, profile)
    const operatorKey =
      props.operatorKey ??
      generateSecret(this, 'OperatorKey', {
        description: 'txyard: the root operator key',
        removalPolicy: RemovalPolicy.DESTROY,
      })
    const webhookSecret =
      props.webhookSecret ??
      generateSecret(this, 'WebhookSecret', {
        description: "txyard: what owners' webhook signing secrets derive from",
        removalPolicy: profile.dataRemoval,
      })

    const functions = new Functions(this, 'Functions', {
      app,
      options: props,
      prefix,
      specs: listFunctions(appDescription),
      network,
      stores: { redis, database },
      secrets: { redis: redis.secret, database: database.secret, operatorKey, webhookSecret },
      logs,
    })
    const api = createApi(this, prefix, functions, props.api ?? {}, logs)
    createInstallResource(this, { prefix, functions, stores: [redis, database], logs })
    new Rule(this, 'Tick', {
      schedule: Schedule.rate(Duration.minutes(sweeperSchedule.everyMinutes)),
      targets: [
        new LambdaTarget(functions.get(sweeperSchedule.functionId), {
          event: RuleTargetInput.fromObject(sweeperSchedule.event),
          maxEventAge: Duration.minutes(sweeperSchedule.everyMinutes),
        }),
      ],
    })

    const monitoring = new Construct(this, 'Monitoring')
    const monitored = { deployment: prefix, functions: functions.all, api, redisMemory: redis.memory }
    this.alarmTopic = props.alarmTopic ?? createAlarmTopic(monitoring)
    const alarms = createAlarms(monitoring, monitored, this.alarmTopic)
    const dashboard = createDashboard(monitoring, monitored, alarms)
    if (redis.memory.length === 0) {
      Annotations.of(monitoring).addWarningV2('txyard:redisMemory', 'Redis has no memory alarm: set redis.memoryMetric')
    }

    this.url = api.url
    this.api = api.gateway
    this.vpc = network?.vpc
    this.operatorKey = operatorKey
    this.webhookSecret = webhookSecret
    this.alarms = alarms
    this.release = functions.release
    this.#functions = functions

    this.#addOutput(this, 'Url', api.url, 'The API. The console is at /console')
    this.#addOutput(this, 'OperatorKeySecret', getSecretId(operatorKey), 'The root operator key, in Secrets Manager')
    this.#addOutput(
      this,
      'WebhookMasterSecret',
      getSecretId(webhookSecret),
      'The webhook master secret, in Secrets Manager',
    )
    this.#addOutput(monitoring, 'AlarmTopic', this.alarmTopic.topicArn, 'Subscribe to this SNS topic for the alarms')
    this.#addOutput(monitoring, 'DashboardName', dashboard.dashboardName, 'The dashboard, in CloudWatch')
  }

  /** One of the deployment's functions, such as `start`, `step-runner-<node group>` or `endpoint-<webhook>`. */
  function(id: string): LambdaFunction {
    return this.#functions.get(id)
  }

  /** Lets a function of your own, in the same VPC, call `connect()`. That gives it an operator's rights. */
  grantConnect(lambda: LambdaFunction): void {
    this.#functions.grantConnect(lambda)
  }

  /** The output's key is the construct's path and `name`, with no hash, so that scripts can refer to it. */
  #addOutput(scope: Construct, name: string, value: string, description: string): void {
    const path = this.node.path.slice(Stack.of(this).node.path.length)
    new CfnOutput(scope, `${name}Output`, { key: path.replace(/[^A-Za-z0-9]/g, '') + name, value, description })
  }
}

/** Short enough that the longest node group still fits in a Lambda's name. */
function getDefaultName(txyard: Txyard): string {
  const { stackName } = Stack.of(txyard)
  const hash = Names.uniqueResourceName(txyard, {}).slice(-6).toLowerCase()
  return `${Token.isUnresolved(stackName) ? 'txyard' : stackName.slice(0, 12)}-${hash}`
}
