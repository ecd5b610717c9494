import { availableParallelism } from 'node:os'
import { join } from 'node:path'
import { secretVariables, variables, type Env } from '../../shared/config/variables.ts'
import { packageRoot } from '../package.ts'
import type { Keys } from './keys.ts'

export const functionPrefix = 'txyard'
export const loopbackHosts = 'localhost,127.0.0.0/8,::1'

export interface Addresses {
  url: string
  lambdaUrl: string
  redis: { url: string; cluster: boolean }
  databaseUrl: string
}

/** Returns the content of dev.env: the variables that `connect()` and the other commands need. */
export function createSharedVariables(addresses: Addresses, keys: Keys, webhookSecret: string): Record<string, string> {
  const readVariable = (name: string, fallback: string): Record<string, string> => ({
    [name]: process.env[name] || fallback,
  })
  const allowedHosts = [loopbackHosts, process.env[variables.allowedWebhookHosts]]
  return {
    TXYARD_URL: addresses.url,
    TXYARD_CLIENT_KEY: keys.clients[0]!.key,
    [variables.operatorKey]: keys.operator,
    [variables.redisUrl]: addresses.redis.url,
    [variables.redisCluster]: String(addresses.redis.cluster),
    [variables.databaseUrl]: addresses.databaseUrl,
    [variables.functionPrefix]: functionPrefix,
    [variables.lambdaEndpoint]: addresses.lambdaUrl,
    [variables.allowedWebhookHosts]: allowedHosts.filter(Boolean).join(','),
    [variables.webhookSecret]: webhookSecret,
    ...readVariable(variables.namespace, 'txyard'),
    ...readVariable(variables.shards, '1'),
    // Each runner is a process, so runners beyond the spare cores reduce throughput. The minimum is 2, so that a runner
    // that is finishing a slow step after a reload does not block the new release.
    ...readVariable(variables.maxRunners, String(Math.max(2, Math.min(4, availableParallelism() - 1)))),
  }
}

/** Unset for local functions, so that a shell configured for a deployed stack does not expose its secrets to them. */
const deploymentVariables = [
  ...Object.values(secretVariables),
  variables.appSecrets,
  variables.metricsNamespace,
  variables.nodeGroup,
]

export function createFunctionEnvironment(shared: Record<string, string>, quiet: boolean): Env {
  return {
    ...process.env,
    ...Object.fromEntries(deploymentVariables.map((name) => [name, undefined])),
    ...shared,
    ...(quiet && { [variables.logLevel]: 'warn' }),
    [variables.operatorStart]: 'true',
    [variables.consoleDirectory]: join(packageRoot, 'dist/console'),
  }
}
