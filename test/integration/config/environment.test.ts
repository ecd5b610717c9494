import { randomUUID } from 'node:crypto'
import { afterAll, afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest'
import { createEngineSource } from '../../../shared/config/engine-source.ts'
import { readEngineOptions, buildRedisUrl } from '../../../shared/config/environment.ts'
import { readAppSecrets, readOperatorKey, readWebhookSecrets, secretMaxAgeMs } from '../../../shared/config/secrets.ts'
import { startListener } from '../../e2e/listener.ts'

const baseEnv = { TXYARD_REDIS_URL: 'redis://127.0.0.1:6379', TXYARD_FUNCTION_PREFIX: 'pay' }

/** By ARN, newest version first. */
const secrets = new Map<string, { SecretString: string; CreatedDate: number }[]>()
let secretsAreDown = false
const aws = await startListener(({ path, body }, response) => {
  if (path.endsWith('/invocations')) return response.writeHead(202).end()
  if (secretsAreDown) return response.writeHead(500).end('{}')
  const { SecretId, VersionStage } = JSON.parse(body)
  const version = secrets.get(SecretId)?.[VersionStage === 'AWSCURRENT' ? 0 : 1]
  return response.writeHead(version ? 200 : 400).end(JSON.stringify(version ?? { __type: 'ResourceNotFoundException' }))
})

function putSecret(SecretString: string, arn = `arn:aws:secretsmanager:eu-west-1:000000000000:secret:${randomUUID()}`) {
  secrets.set(arn, [{ SecretString, CreatedDate: Date.now() / 1000 }, ...(secrets.get(arn) ?? [])])
  return arn
}
const advanceClock = (ms: number) => vi.setSystemTime(Date.now() + ms)

beforeEach(() => {
  vi.stubEnv('AWS_ENDPOINT_URL', aws.url)
  vi.useFakeTimers({ toFake: ['Date'] })
  aws.received.length = 0
  secretsAreDown = false
})
afterEach(() => void vi.useRealTimers().unstubAllEnvs())
afterAll(() => aws.stop())

test("an application's own REDIS_URL is never used", async () => {
  const env = { ...baseEnv, TXYARD_REDIS_URL: '', REDIS_URL: baseEnv.TXYARD_REDIS_URL }
  await expect(readEngineOptions(env)).rejects.toThrow('TXYARD_REDIS_URL is not set')
})

test.for([
  ['TXYARD_SHARDS', '0'],
  ['TXYARD_SHARDS', '4x'],
  ['TXYARD_REDIS_CLUSTER', 'yes'],
  ['TXYARD_LOG_LEVEL', 'loud'],
  ['TXYARD_REDIS_URL', 'user:hunter2@localhost:6379'],
] as const)('%s=%s is refused by name', async ([name, value]) => {
  const message = expect.stringMatching(new RegExp(`^${name} must be (?!.*hunter2)`))
  await expect(readEngineOptions({ ...baseEnv, [name]: value })).rejects.toMatchObject({
    code: 'misconfigured',
    message,
  })
})

test('values may have spaces and any letter case', async () => {
  const env = { TXYARD_REDIS_CLUSTER: 'True', TXYARD_SHARDS: ' 4\r', TXYARD_ALLOWED_WEBHOOK_HOSTS: 'a.test, ::1,' }
  expect(await readEngineOptions({ ...baseEnv, ...env })).toMatchObject({
    redis: { cluster: true, shards: 4 },
    allowedWebhookHosts: ['a.test', '::1'],
  })
})

test("an invocation request to a local endpoint is an async invoke that uses none of the application's AWS settings", async () => {
  vi.stubEnv('AWS_ENDPOINT_URL', `${aws.url}/the-applications-own`)
  vi.stubEnv('AWS_USE_FIPS_ENDPOINT', 'true')
  const { invokeWorker } = await readEngineOptions({ ...baseEnv, TXYARD_LAMBDA_ENDPOINT: aws.url })
  await invokeWorker({ pool: 'hooks', nodeGroup: 'payouts', shard: 2 })
  await invokeWorker({ pool: 'webhooks', shard: 0 })
  expect(aws.received).toMatchObject([
    {
      path: '/2015-03-31/functions/pay-step-runner-payouts/invocations',
      headers: { 'x-amz-invocation-type': 'Event', authorization: expect.stringContaining('Credential=txyard/') },
      body: '{"pool":"hooks","nodeGroup":"payouts","shard":2}',
    },
    { path: '/2015-03-31/functions/pay-webhook-delivery/invocations' },
  ])
})

test('a password of any characters reaches the Redis URL, from JSON or bare', async () => {
  const password = 'p@ss/w:rd%41#?'
  for (const [text, username] of [
    [JSON.stringify({ username: 'app', password }), 'app'],
    [password, ''],
  ] as const) {
    const url = new URL(await buildRedisUrl({ ...baseEnv, TXYARD_REDIS_SECRET_ARN: putSecret(text) }))
    expect(url.host).toBe('127.0.0.1:6379')
    expect(url.username).toEqual(username)
    expect(decodeURIComponent(url.password)).toEqual(password)
  }
})

test('a secret is read once, read again after a rotation, and stays cached during an outage', async () => {
  const env = { TXYARD_OPERATOR_KEY_ARN: putSecret('first\n') }
  expect(await Promise.all([readOperatorKey(env), readOperatorKey(env)])).toEqual(['first', 'first'])
  expect(aws.received).toHaveLength(1)
  putSecret('second', env.TXYARD_OPERATOR_KEY_ARN)
  advanceClock(secretMaxAgeMs)
  expect(await readOperatorKey(env)).toBe('second')
  secretsAreDown = true
  advanceClock(secretMaxAgeMs)
  expect(await readOperatorKey(env)).toBe('second')
})

test('a secret that was never read is unavailable until it can be', async () => {
  const env = { TXYARD_OPERATOR_KEY_ARN: putSecret('key') }
  secretsAreDown = true
  await expect(readOperatorKey(env)).rejects.toMatchObject({ code: 'unavailable' })
  secretsAreDown = false
  expect(await readOperatorKey(env)).toBe('key')
})

test('the previous webhook secret overlaps for a week', async () => {
  const env = { TXYARD_WEBHOOK_SECRET_ARN: putSecret('old') }
  expect(await readWebhookSecrets(env)).toEqual(['old'])
  putSecret('new', env.TXYARD_WEBHOOK_SECRET_ARN)
  advanceClock(7 * 86_400_000 - 1000)
  expect(await readWebhookSecrets(env)).toEqual(['new', 'old'])
  advanceClock(2000)
  expect(await readWebhookSecrets(env)).toEqual(['new'])
})

test("an app's secrets are read whole or by field", async () => {
  const arn = putSecret('{"token":"t1"}')
  const read = (secrets: object) => readAppSecrets({ TXYARD_APP_SECRETS: JSON.stringify(secrets) })
  expect(await read({ WHOLE: arn, TOKEN: { arn, field: 'token' } })).toEqual({ WHOLE: '{"token":"t1"}', TOKEN: 't1' })
  await expect(read({ TOKEN: { arn, field: 'tokne' } })).rejects.toThrow('"tokne"')
})

test('the engine is replaced when the Redis password rotates, and only then', async () => {
  const arn = putSecret('first')
  const source = createEngineSource({ ...baseEnv, TXYARD_REDIS_SECRET_ARN: arn })
  onTestFinished(() => source.close())
  const [first, same] = await Promise.all([source.get(), source.get()])
  advanceClock(secretMaxAgeMs)
  expect(new Set([first, same, await source.get()]).size).toBe(1)
  putSecret('second', arn)
  advanceClock(secretMaxAgeMs)
  expect((await source.get()).options.redis.url).toContain(':second@')
})

test('a closed source rejects, and opens no engine that would keep the process alive', async () => {
  const source = createEngineSource(baseEnv)
  await source.close()
  await expect(source.get()).rejects.toThrow('has been closed')
})
