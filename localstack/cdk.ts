import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { promisify } from 'node:util'

const root = join(import.meta.dirname, '..')

export const dummyAwsConfig = {
  region: 'us-east-1',
  credentials: { accessKeyId: 'test', secretAccessKey: 'test' },
}

/** Runs the CDK CLI against `endpoint`, without the user's AWS variables, so that it cannot reach AWS. */
export async function runCdk(args: string[], endpoint: string): Promise<void> {
  const inherited = Object.entries(process.env).filter(([name]) => !/^(AWS|CDK)_/.test(name))
  const env = {
    ...Object.fromEntries(inherited),
    AWS_ENDPOINT_URL: endpoint,
    AWS_REGION: dummyAwsConfig.region,
    AWS_ACCESS_KEY_ID: dummyAwsConfig.credentials.accessKeyId,
    AWS_SECRET_ACCESS_KEY: dummyAwsConfig.credentials.secretAccessKey,
    AWS_EC2_METADATA_DISABLED: 'true',
    CDK_S3_FORCE_PATH_STYLE: 'true',
    CDK_DISABLE_CLI_TELEMETRY: 'true',
    CDK_DISABLE_VERSION_CHECK: 'true',
  }
  // The callers have built the package, so cdk.json's build step is replaced by a no-op.
  const command = [join(root, 'node_modules/aws-cdk/bin/cdk'), ...args, '--no-notices', '--build', 'cd .']
  await promisify(execFile)(process.execPath, command, { cwd: root, env, maxBuffer: 64 * 1024 * 1024 })
}

/** Returns the CLI arguments that select `file` as the CDK app. */
export function getAppArguments(file: string, output: string, context: Record<string, string>): string[] {
  const settings = Object.entries(context).flatMap(([key, value]) => ['--context', `${key}=${value}`])
  return ['--app', `node ${file}`, '--output', output, ...settings]
}
