import { Token } from 'aws-cdk-lib'
import { getTables } from '../shared/postgres/tables.ts'
import { limits } from '../shared/model/limits.ts'
import type { AppDescription } from './bundling/describe-app.ts'
import type { TxyardProps } from './options.ts'
import { profiles } from './profiles.ts'

const allowedOptions: Record<keyof TxyardProps, true> = {
  app: true,
  profile: true,
  name: true,
  vpc: true,
  functionSubnets: true,
  storeSubnets: true,
  redis: true,
  postgres: true,
  shards: true,
  namespace: true,
  api: true,
  maxRunners: true,
  memoryMb: true,
  environment: true,
  nodeGroups: true,
  webhooks: true,
  bundling: true,
  allowedWebhookHosts: true,
  operatorKey: true,
  webhookSecret: true,
  webhookSecretOverlap: true,
  logLevel: true,
  logRetention: true,
  alarmTopic: true,
}

/** Throws at synthesis for options that would otherwise be ignored, or fail late in a deploy. */
export function validateOptions(props: TxyardProps): void {
  const { name, profile, shards = 1, redis = {}, postgres = {} } = props
  // A CDK app is usually run without a type check.
  const unknownOption = Object.keys(props).find((option) => !Object.hasOwn(allowedOptions, option))
  if (unknownOption)
    throw new Error(`Txyard has no option ${unknownOption}. Allowed options: ${Object.keys(allowedOptions).join(', ')}`)
  if (typeof props.app !== 'string') throw new Error(`app must be the path of the app's file, not ${typeof props.app}`)
  if (profile !== undefined && !Object.hasOwn(profiles, profile)) {
    throw new Error(`profile must be ${Object.keys(profiles).join(' or ')}, not ${profile}`)
  }
  if (name !== undefined && !/^[\w-]+$/.test(name)) {
    throw new Error(`name must contain only letters, digits, - and _, and must not be a token, but is ${name}`)
  }
  if (props.namespace !== undefined) getTables(props.namespace)
  validateCount('shards', shards, limits.shards)
  if (props.maxRunners !== undefined) validateCount('maxRunners', props.maxRunners, 1000)
  if (!('host' in redis) && redis.primaries !== undefined) {
    validateCount('redis.primaries, which cannot exceed shards,', redis.primaries, shards)
  }
  if ('host' in redis && typeof redis.cluster !== 'boolean') throw new Error('redis.cluster must be true or false')
  if ('host' in postgres && !(postgres.database && postgres.secret)) {
    throw new Error('An existing Postgres needs postgres.database and postgres.secret')
  }
  for (const [option, store] of Object.entries({ redis, postgres })) {
    if (!('host' in store)) continue
    if (!store.host || (!Token.isUnresolved(store.host) && /[/@:]/.test(store.host))) {
      throw new Error(
        `${option}.host must be a bare host name. The port goes in \`port\`, and a password in \`secret\``,
      )
    }
    if (store.securityGroup && (props.vpc === undefined || props.vpc === 'none')) {
      throw new Error(`${option}.securityGroup needs \`vpc\`: the functions must be in the VPC that the store is in`)
    }
  }
  const functionOptions = [props, ...Object.values(props.nodeGroups ?? {}), ...Object.values(props.webhooks ?? {})]
  for (const [variable, value] of functionOptions.flatMap(({ environment }) => Object.entries(environment ?? {}))) {
    if (variable.startsWith('TXYARD_')) throw new Error(`${variable} is set by the construct; use the option for it`)
    if (typeof value !== 'string') throw new Error(`The variable ${variable} must be a string, not ${typeof value}`)
  }
}

/** Throws for a `nodeGroups` or `webhooks` key that the app lacks: its options would be ignored. */
export function validateAppNames(props: TxyardProps, app: AppDescription): void {
  for (const option of ['nodeGroups', 'webhooks'] as const) {
    const unknownName = Object.keys(props[option] ?? {}).find((name) => !app[option].includes(name))
    if (unknownName !== undefined) {
      throw new Error(
        `${option}.${unknownName} is not defined in the app. Defined names: ${app[option].join(', ') || 'none'}`,
      )
    }
  }
}

function validateCount(optionName: string, value: number, max: number): void {
  if (!Number.isInteger(value) || value < 1 || value > max) {
    throw new Error(`${optionName} must be an integer from 1 to ${max}, not ${value}`)
  }
}
