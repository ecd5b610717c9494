import { InvokeCommand, LambdaClient, type LambdaClientConfig } from '@aws-sdk/client-lambda'
import { awsTimeoutOptions } from './aws-timeouts.ts'

export type Invoke = (functionName: string, event: unknown) => Promise<void>

/** Overrides each setting that the SDK would otherwise read from the application's AWS configuration. */
const localEndpointConfig: LambdaClientConfig = {
  region: 'us-east-1',
  credentials: { accessKeyId: 'txyard', secretAccessKey: 'txyard' },
  defaultsMode: 'standard',
  useFipsEndpoint: false,
  useDualstackEndpoint: false,
}

/** Invokes without waiting for the function to run. With an endpoint, no AWS account is involved. */
export function createInvoke(endpoint: string | undefined): Invoke {
  const client = new LambdaClient({ ...awsTimeoutOptions, ...(endpoint && { ...localEndpointConfig, endpoint }) })
  return async (FunctionName, event) => {
    await client.send(new InvokeCommand({ FunctionName, InvocationType: 'Event', Payload: JSON.stringify(event) }))
  }
}
