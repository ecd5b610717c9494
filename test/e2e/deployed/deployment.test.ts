// Behaviour that the end-to-end suite cannot observe through the API, and tests of the harness's own checks.
import { execFileSync } from 'node:child_process'
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { removeDirectory, createTempDirectory, waitUntil } from '../../support/servers.ts'
import { type Assembly, synthesize } from './assembly.ts'
import { type Deployment, startDeployment } from './deployment.ts'
import { Instance } from './instance.ts'

const directory = createTempDirectory('assembly')
const lines: string[] = []
let assembly: Assembly
let deployment: Deployment
let clientKey: string

async function callApi(method: string, path: string, key: string, body?: object): Promise<any> {
  const headers = { authorization: `Bearer ${key}`, 'content-type': 'application/json' }
  const response = await fetch(deployment.url + path, { method, headers, ...(body && { body: JSON.stringify(body) }) })
  return response.json()
}

function runTransaction(transactionType: string) {
  return callApi('POST', '/v1/transactions', clientKey, { transactionType, metadata: { poll: 'long' } })
}

beforeAll(async () => {
  const secrets = { nodeGroups: { payouts: ['BANK_KEY'] }, webhooks: { psp: ['PSP_SECRET'] } }
  assembly = await synthesize(
    { app: 'test/integration/infra/app.ts', environment: { GREETING: 'hello' }, secrets },
    directory,
  )
  deployment = await startDeployment(assembly, { tickMs: false, onLine: (line) => lines.push(line) })
  clientKey = (await callApi('POST', '/v1/keys', deployment.operatorKey, { owner: 'acme' })).key
})

afterAll(async () => {
  await deployment?.stop()
  await removeDirectory(directory)
})

test('a node group has its secrets as the app loads, and no other group has them', async () => {
  const [payout, payment] = await Promise.all([runTransaction('payout'), runTransaction('payment')])
  expect(payout.data).toEqual({ greeting: 'hello', bankKeyLength: 32 })
  expect(payment.data).toEqual({ greeting: 'hello', bankKeyLength: 0 })
})

test("a provider's webhook is checked with the secret of its own function", async () => {
  const { sign } = await import('@octokit/webhooks-methods')
  const arn = deployment
    .getStack()
    .listResources('AWS::SecretsManager::Secret')
    .find((each) => each.Name === 'PSP_SECRET').ref
  async function postWebhook(secret: string) {
    const headers = { 'content-type': 'application/json', 'x-hub-signature-256': await sign(secret, '{}') }
    return fetch(`${deployment.url}/webhooks/psp`, { method: 'POST', headers, body: '{}' })
  }
  expect((await postWebhook(deployment.secrets.getValue(arn))).ok).toBe(true)
  expect((await postWebhook('another')).status).toBe(401)
})

test('the console and its files are served from its bundle', async () => {
  const page = await fetch(`${deployment.url}/console`)
  const html = await page.text()
  const base = new URL(/<base href="(.*?)"/.exec(html)?.[1] ?? '', page.url)
  const script = await fetch(new URL(/<script[^>]* src="(.+?)"/.exec(html)![1]!, base))
  expect(script.headers.get('content-type')).toContain('javascript')
})

test('a path with a trailing slash, which the gateway does not route, still reaches its function', async () => {
  expect(await (await fetch(`${deployment.url}/console/?q=a+b`)).text()).toContain('<script')
  const started = await callApi('POST', '/v1/transactions/', clientKey, { transactionType: 'payment' })
  expect(started.metadata.transactionType).toBe('payment')
})

test('a tick reports every metric that an alarm evaluates', async () => {
  await deployment.tick()
  const report = JSON.parse(
    await waitUntil('the metrics', () => lines.find((line) => line.includes('CloudWatchMetrics'))),
  )
  const [{ Namespace, Dimensions, Metrics }] = report._aws.CloudWatchMetrics
  const alarmMetrics = deployment
    .getStack()
    .listResources('AWS::CloudWatch::Alarm')
    .flatMap((alarm) => alarm.Metrics?.flatMap((each: any) => each.MetricStat?.Metric ?? []) ?? [alarm])
    .filter((metric) => !metric.Namespace.startsWith('AWS/'))
  expect(alarmMetrics).toHaveLength(10)
  for (const metric of alarmMetrics) {
    const dimensions = Dimensions[0].map((Name: string) => ({ Name, Value: report[Name] }))
    expect(metric).toMatchObject({ Namespace, Dimensions: dimensions })
    expect(Metrics).toContainEqual(expect.objectContaining({ Name: metric.MetricName }))
    expect(report[metric.MetricName]).toBeTypeOf('number')
  }
})

test('no bundle contains the CDK or development tools', () => {
  const stack = deployment.getStack()
  for (const { Code, FunctionName } of stack.listResources('AWS::Lambda::Function')) {
    const directory = stack.getAssetDirectory(Code)
    for (const file of readdirSync(directory).filter((name) => name.endsWith('.mjs'))) {
      const found =
        /aws-cdk-lib|jsii\.rtti|pglite\.(wasm|data)|node_modules\/(esbuild|commander)|spawnWithWatchdog|compileApp/.exec(
          readFileSync(join(directory, file), 'utf8'),
        )
      expect(found?.[0], FunctionName).toBeUndefined()
    }
  }
})

test('an instance is suspended between invocations, and killed at its timeout', async () => {
  const [control] = deployment.lambda.listInstances('deployed-control')
  expect(execFileSync('ps', ['-o', 'state=', '-p', `${control!.pid}`], { encoding: 'utf8' })).toMatch(/^T/)

  const instance = new Instance({ ...control!.config, timeoutMs: 1 }, () => {})
  await expect(instance.invoke({})).rejects.toMatchObject({ name: 'Sandbox.Timedout' })
  await instance.exited
})

test('a deploy is installed while runners of the previous release are running, and so is its rollback', async () => {
  const next = structuredClone(assembly)
  for (const { Type, Properties } of Object.values(next.template.Resources)) {
    if (Type === 'Custom::TxyardInstall') Properties.Release = 'next'
    if (Properties?.Environment?.Variables.GREETING) Properties.Environment.Variables.GREETING = 'goodbye'
  }
  await runTransaction('payment')
  await deployment.deploy(next)
  expect((await runTransaction('payment')).data.greeting).toBe('goodbye')
  await deployment.deploy(assembly)
  expect((await runTransaction('payment')).data.greeting).toBe('hello')
  expect(deployment.denied).toEqual([])
  expect(deployment.errors).toEqual([])
})

test('a call that the role does not allow is denied and recorded', async () => {
  const faulty = structuredClone(assembly)
  const policy = Object.keys(faulty.template.Resources).find((id) => id.includes('controlRoleDefaultPolicy'))!
  delete faulty.template.Resources[policy]
  await deployment.deploy(faulty)
  expect(await callApi('GET', '/v1/keys', deployment.operatorKey)).toMatchObject({ code: 'unavailable' })
  expect(deployment.denied[0]).toMatchObject({ caller: 'deployed-control', action: 'secretsmanager:GetSecretValue' })
})
