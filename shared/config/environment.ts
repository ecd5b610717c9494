import { totalmem } from 'node:os'
import type { Archive } from '../postgres/archive.ts'
import type { EngineOptions } from '../operations/options.ts'
import { limits } from '../model/limits.ts'
import type { Invoker } from '../redis/options.ts'
import { getWorkerFunctionId, getFunctionName } from './function-names.ts'
import type { Invoke } from './lambda.ts'
import { createLogFromEnv } from './log.ts'
import { readBoolean, readInteger, readList, readOptional, readRequired, readUrl } from './read.ts'
import { readCredentials, readWebhookSecrets } from './secrets.ts'
import { type Env, variables } from './variables.ts'

/** The engine options that do not come from the environment. */
export type EngineExtras = Partial<Pick<EngineOptions, 'app' | 'log'>>

const MiB = 2 ** 20

export async function readEngineOptions(env: Env, extras: EngineExtras = {}): Promise<EngineOptions> {
  const defaultMemoryMb = Math.min(2048, Math.floor(totalmem() / MiB / 2))
  return {
    redis: {
      url: await buildRedisUrl(env),
      cluster: readBoolean(env, variables.redisCluster),
      shards: readInteger(env, variables.shards, { min: 1, max: limits.shards, fallback: 1 }),
      namespace: readNamespace(env),
    },
    archive: () => openArchiveFromEnv(env),
    app: extras.app,
    invokeWorker: createInvokerFromEnv(env),
    webhookSecrets: () => readWebhookSecrets(env),
    allowedWebhookHosts: readList(env, variables.allowedWebhookHosts),
    maxRunners: readInteger(env, variables.maxRunners, { min: 1, max: 10_000, fallback: 16 }),
    memoryBytes:
      MiB * readInteger(env, 'AWS_LAMBDA_FUNCTION_MEMORY_SIZE', { min: 128, max: MiB, fallback: defaultMemoryMb }),
    log: extras.log ?? createLogFromEnv(env),
  }
}

function readNamespace(env: Env): string {
  return readOptional(env, variables.namespace) ?? 'txyard'
}

export async function buildRedisUrl(env: Env): Promise<string> {
  const url = readUrl(env, variables.redisUrl, ['redis', 'rediss'])
  const credentials = await readCredentials(env, 'redis')
  if (credentials?.username) url.username = encodeURIComponent(credentials.username)
  if (credentials) url.password = encodeURIComponent(credentials.password)
  return url.href
}

/** RDS stops accepting the old password as it rotates, so a new connection uses a password cached for at most this long. */
const databasePasswordMaxAgeMs = 10_000

async function openArchiveFromEnv(env: Env): Promise<Archive> {
  const url = readUrl(env, variables.databaseUrl, ['postgres', 'postgresql'])
  const readDatabaseCredentials = (): ReturnType<typeof readCredentials> =>
    readCredentials(env, 'database', databasePasswordMaxAgeMs)
  const [{ openArchive }, initialCredentials] = await Promise.all([
    import('../postgres/open-archive.ts'),
    readDatabaseCredentials(),
  ])
  if (initialCredentials?.username) url.username = encodeURIComponent(initialCredentials.username)
  return openArchive({
    url: url.href,
    namespace: readNamespace(env),
    password: initialCredentials && (async () => ((await readDatabaseCredentials()) ?? initialCredentials).password),
  })
}

/** The SDK costs as much to load as the rest of a function, and under load most instances never invoke a worker. */
function createInvokerFromEnv(env: Env): Invoker {
  const prefix = readRequired(env, variables.functionPrefix)
  const endpoint = readOptional(env, variables.lambdaEndpoint)
  let invokePromise: Promise<Invoke> | undefined
  return async (invocationRequest) => {
    const invoke = await (invokePromise ??= import('./lambda.ts').then(({ createInvoke }) => createInvoke(endpoint)))
    await invoke(getFunctionName(prefix, getWorkerFunctionId(invocationRequest)), invocationRequest)
  }
}
