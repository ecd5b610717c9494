export type Env = Readonly<Record<string, string | undefined>>

/** Every environment variable that txyard reads. The prefix separates them from an application's own. */
export const variables = {
  /** `redis://` or `rediss://`. Required. */
  redisUrl: 'TXYARD_REDIS_URL',
  /** `true` or `false` (the default). */
  redisCluster: 'TXYARD_REDIS_CLUSTER',
  shards: 'TXYARD_SHARDS',
  namespace: 'TXYARD_NAMESPACE',
  /** `postgres://`, with `?sslmode=verify-full` for TLS. */
  databaseUrl: 'TXYARD_DATABASE_URL',
  /** Workers are invoked as `<prefix>-<function id>`, so no function has to refer to another in a template. */
  functionPrefix: 'TXYARD_FUNCTION_PREFIX',
  /** The Invoke endpoint of `txyard dev`. Invocation requests go there with dummy credentials, whatever the AWS settings are. */
  lambdaEndpoint: 'TXYARD_LAMBDA_ENDPOINT',
  /** Hosts, addresses and CIDR ranges, separated by commas. */
  allowedWebhookHosts: 'TXYARD_ALLOWED_WEBHOOK_HOSTS',
  maxRunners: 'TXYARD_MAX_RUNNERS',
  /** `debug`, `info` (the default), `warn` or `error`. */
  logLevel: 'TXYARD_LOG_LEVEL',
  /** The only node group that this step-runner serves. */
  nodeGroup: 'TXYARD_NODE_GROUP',
  /** The CloudWatch namespace. Without it the sweeper prints no metrics. */
  metricsNamespace: 'TXYARD_METRICS_NAMESPACE',
  consoleDirectory: 'TXYARD_CONSOLE_DIR',
  /** `true` lets an operator key start a transaction for `?owner=`. Only `txyard dev` sets it. */
  operatorStart: 'TXYARD_OPERATOR_START',
  /** JSON, `{ "NAME": "<ARN>" }` or `{ "NAME": { "arn", "field" } }`: put in `process.env` before the app loads. */
  appSecrets: 'TXYARD_APP_SECRETS',
  /** The root operator key itself, in place of its secret. */
  operatorKey: 'TXYARD_OPERATOR_KEY',
  /** The master secrets themselves, newest first and separated by commas, in place of their secret. */
  webhookSecret: 'TXYARD_WEBHOOK_SECRET',
  /** For how many hours after a rotation webhooks are also signed with the previous secret. A week by default. */
  webhookOverlapHours: 'TXYARD_WEBHOOK_OVERLAP_HOURS',
} as const

/** The variables that contain the ARN of a Secrets Manager secret. */
export const secretVariables = {
  /** JSON `{ username?, password }`, or the bare password. */
  redis: 'TXYARD_REDIS_SECRET_ARN',
  /** JSON `{ username?, password }`, as RDS writes it, or the bare password. */
  database: 'TXYARD_DATABASE_SECRET_ARN',
  /** The key, as plain text. */
  operatorKey: 'TXYARD_OPERATOR_KEY_ARN',
  /** Random plain text. Its AWSPREVIOUS version is read too. */
  webhookSecret: 'TXYARD_WEBHOOK_SECRET_ARN',
} as const

export type SecretName = keyof typeof secretVariables
