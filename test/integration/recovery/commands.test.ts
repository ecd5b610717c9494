import { execFile } from 'node:child_process'
import { createServer } from 'node:http'
import { expect, onTestFinished, test } from 'vitest'
import { createInvokeListener, createLambdaContext } from '../../../cli/aws/lambda.ts'
import { createHandler } from '../../../functions/sweeper.ts'
import { startServer } from '../../e2e/deployed/listen.ts'
import { awaitGo, createPipeline, startTestEngine } from '../../support/engine.ts'
import { getTestDatabaseUrl } from '../../support/servers.ts'
import { deleteShards } from './data-loss.ts'

function runCli(args, env) {
  return new Promise<any>((resolve) => {
    execFile(
      process.execPath,
      ['dist/cli/main.js', ...args],
      { env: { ...process.env, ...env } },
      (error, stdout, stderr) => resolve({ code: error?.code ?? 0, output: stdout + stderr }),
    )
  })
}

test.each(['function', 'environment'])('doctor and restore reach a stack through its %s', async (transport) => {
  const client = await startTestEngine(
    { pipelines: [createPipeline('waits', [awaitGo])] },
    { shouldInvoke: () => false },
  )
  const sweeper = createHandler({ env: {}, engine: client.engine, loadApp: () => client.engine.app() })
  const findFunction = (name) =>
    name === 'pay-sweeper' ? (event) => sweeper(event, createLambdaContext(120)) : undefined
  const lambda = await startServer(createServer(createInvokeListener(findFunction, () => {})))
  onTestFinished(() => lambda.close())
  const direct = {
    TXYARD_REDIS_URL: client.redis.url,
    TXYARD_REDIS_CLUSTER: String(client.redis.cluster),
    TXYARD_SHARDS: String(client.redis.shards),
    TXYARD_NAMESPACE: client.redis.namespace,
    TXYARD_DATABASE_URL: await getTestDatabaseUrl(),
    TXYARD_FUNCTION_PREFIX: 'absent',
    TXYARD_LAMBDA_ENDPOINT: lambda.url,
  }
  const [target, app, env] =
    transport === 'function'
      ? [['--function', 'pay-sweeper'], [], { AWS_ENDPOINT_URL: lambda.url }]
      : [[], ['--app', 'examples/app.ts'], direct]

  await deleteShards(client)
  const faultyResult = await runCli(['doctor', ...target], env)
  expect(faultyResult).toEqual({
    code: 1,
    output: expect.stringMatching(/fault +shards +nothing is installed.*txyard restore/),
  })
  const restored = await runCli(['restore', ...target, ...app], env)
  expect(restored).toEqual({ code: 0, output: expect.stringMatching(/Starts are accepted again[^]*cannot know/) })
  const healthyResult = await runCli(['doctor', '--json', ...target], env)
  expect(healthyResult.code).toBe(0)
  expect(JSON.parse(healthyResult.output).findings.at(-1)).toMatchObject({ check: 'invariants', verdict: 'ok' })
})
