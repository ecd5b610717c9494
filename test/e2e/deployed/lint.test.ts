import { execFile, spawnSync } from 'node:child_process'
import { join } from 'node:path'
import { promisify } from 'node:util'
import type { App } from 'aws-cdk-lib'
import { afterAll, expect, test } from 'vitest'
import { endpoint, networkName, runtimeName, stackName } from '../../../localstack/constants.ts'
import { createStack, stacks } from '../../integration/infra/stacks.ts'
import { removeDirectory, createTempDirectory } from '../../support/launch.ts'
import { runCdkSynth, readAssembly, Stack } from './assembly.ts'

const tempDirectory = createTempDirectory('lint')
afterAll(() => removeDirectory(tempDirectory))

const acceptedFindings = [
  // The CDK writes a DependsOn even where a reference already implies it.
  /^W3005 /,
  // cfn-lint's schema is older than this property, which the CDK's own schema has.
  /^E3002 .*'Durability' was unexpected/,
  // Its list of runtimes is older than nodejs26.x, which the CDK has.
  /^E3030 'nodejs26\.x' is not one of /,
  // It lists every major version on its own as deprecated; RDS takes one to mean its current minor version.
  /^W3691 Engine version '17' /,
]

async function runCfnLint(templates: string[]) {
  const main = ['-W', 'ignore', '-c', 'import sys; from cfnlint.runner import main; sys.exit(main())']
  const command = [...main, '--format', 'json', '--non-zero-exit-code', 'none', '--template', ...templates]
  const { stdout } = await promisify(execFile)(process.env.CFN_LINT_PYTHON ?? 'python3', command, { maxBuffer: 1e8 })
  const findings: string[] = JSON.parse(stdout).map((each: any) => `${each.Rule.Id} ${each.Message} (${each.Filename})`)
  return findings.filter((finding) => !acceptedFindings.some((pattern) => pattern.test(finding)))
}

test('cfn-lint finds nothing in either profile, or with the options', { timeout: 300_000 }, async () => {
  const templates = Object.entries(stacks).map(([name, create]) => {
    const stack = createStack(join(tempDirectory, name))
    create(stack)
    ;(stack.node.root as App).synth()
    return join(tempDirectory, name, stack.templateFile)
  })
  expect(await runCfnLint(templates)).toEqual([])
})

test("the LocalStack stack synthesizes, with only the free tier's services", async () => {
  const directory = join(tempDirectory, 'localstack')
  await runCdkSynth('localstack/stack.ts', directory, { txyardApp: 'examples/app.ts' })
  const assembly = readAssembly(directory, stackName)
  const services = new Set(Object.values(assembly.template.Resources).map(({ Type }) => Type.split('::')[1]!))
  services.delete('CDK')
  expect([...services].toSorted()).toEqual(['ApiGateway', 'Events', 'IAM', 'Lambda', 'Logs', 'SecretsManager'])
  const stack = new Stack(assembly)
  expect(stack.getOutput('Sweeper')).toBe('txyard-sweeper')
  const runtimes = stack.listResources('AWS::Lambda::Function').map(({ Runtime }) => Runtime)
  expect(new Set(runtimes)).toEqual(new Set([runtimeName]))
  expect(await runCfnLint([join(directory, `${stackName}.template.json`)])).toEqual([])
})

test('the compose file is valid, pins its images and listens only on loopback', async () => {
  const [program, ...programArguments] = process.env.DOCKER_COMPOSE
    ? [process.env.DOCKER_COMPOSE]
    : ['docker', 'compose']
  const command = [...programArguments, '--file', 'localstack/compose.yaml', 'config', '--format', 'json']
  const { services, networks } = JSON.parse((await promisify(execFile)(program!, command)).stdout)
  const all: any[] = Object.values(services)
  for (const { image } of all) expect(image).toMatch(/:\d+\.\d+/)
  const published = all.flatMap(({ ports = [] }) => ports).map((port) => `http://${port.host_ip}:${port.published}`)
  expect(published).toEqual([endpoint])
  const { environment } = services.localstack
  expect(networks.default.name).toBe(networkName)
  expect(environment.LAMBDA_DOCKER_NETWORK).toBe(networkName)
  expect(JSON.parse(environment.LAMBDA_RUNTIME_IMAGE_MAPPING)).toEqual({
    [runtimeName]: 'public.ecr.aws/lambda/nodejs:26',
  })
})

test.for(['deploy', 'test'])('without Docker, localstack/%s.ts fails with an error that names Docker', (script) => {
  const result = spawnSync(process.execPath, [`localstack/${script}.ts`], {
    env: { PATH: tempDirectory },
    encoding: 'utf8',
  })
  expect(result).toMatchObject({ status: 1, stderr: expect.stringContaining('needs Docker') })
})
