import { GetSecretValueCommand, ResourceNotFoundException, SecretsManagerClient } from '@aws-sdk/client-secrets-manager'
import { awsTimeoutOptions } from './aws-timeouts.ts'

export type Stage = 'AWSCURRENT' | 'AWSPREVIOUS'

export interface SecretVersion {
  text: string
  createdTime: number
}

/** Undefined if the secret has no such version. Reads are minutes apart, so no connection is kept between them. */
export async function fetchSecret(arn: string, stage: Stage): Promise<SecretVersion | undefined> {
  const client = new SecretsManagerClient({ ...awsTimeoutOptions, region: arn.split(':')[3] })
  try {
    const response = await client.send(new GetSecretValueCommand({ SecretId: arn, VersionStage: stage }))
    return { text: response.SecretString ?? '', createdTime: response.CreatedDate?.getTime() ?? Date.now() }
  } catch (error) {
    if (error instanceof ResourceNotFoundException) return undefined
    throw error
  } finally {
    client.destroy()
  }
}
