import { readFile } from 'node:fs/promises'
import { LambdaClient } from '@aws-sdk/client-lambda'
import { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager'
import { install } from '../infra/installer.ts'
import { getAppArguments, runCdk, dummyAwsConfig } from './cdk.ts'
import { endpoint, stackName } from './constants.ts'

const outputDirectory = 'cdk.out/localstack'
const installTimeoutMs = 180_000

/** Deploys an app to the LocalStack of compose.yaml, which must be running. */
export async function deployApp(app: string): Promise<{ url: string; operatorKey: string }> {
  const outputsFile = `${outputDirectory}/outputs.json`
  const stack = getAppArguments('localstack/stack.ts', outputDirectory, { txyardApp: app })
  await runCdk(['bootstrap', ...stack], endpoint)
  await runCdk(['deploy', ...stack, '--require-approval', 'never', '--outputs-file', outputsFile], endpoint)
  const outputs = JSON.parse(await readFile(outputsFile, 'utf8'))[stackName]

  const failure = await install(
    new LambdaClient({ ...dummyAwsConfig, endpoint }),
    outputs,
    Date.now() + installTimeoutMs,
  )
  if (failure) throw new Error(`Failed to install ${app}: ${failure}`)
  const secrets = new SecretsManagerClient({ ...dummyAwsConfig, endpoint })
  const { SecretString } = await secrets.send(new GetSecretValueCommand({ SecretId: outputs.TxyardOperatorKeySecret }))
  return { url: endpoint + outputs.ApiPath, operatorKey: SecretString as string }
}
