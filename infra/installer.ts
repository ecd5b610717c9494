import { setTimeout as delay } from 'node:timers/promises'
import { InvokeCommand, LambdaClient } from '@aws-sdk/client-lambda'
import type { CloudFormationCustomResourceEvent, Context } from 'aws-lambda'
import { handlers } from '../functions/catalog.ts'

export interface InstallProperties {
  Sweeper: string
  Release: string
}

/** Error types that a retry cannot fix. `Create` has fewer: a proxy that is starting can reject a correct password. */
const nonRetryableErrors = { Create: ['DefinitionError'], Update: ['DefinitionError', 'TxyardError', 'LimitError'] }
const attemptTimeoutMs = (handlers.sweeper.timeoutSeconds + 15) * 1000
const responseReserveMs = 60_000

/** The custom resource's handler. It also responds after a failure, or CloudFormation would wait until its timeout. */
export async function handler(
  event: CloudFormationCustomResourceEvent<InstallProperties>,
  context: Pick<Context, 'getRemainingTimeInMillis'>,
): Promise<void> {
  const lastAttemptAt = Date.now() + context.getRemainingTimeInMillis() - attemptTimeoutMs - responseReserveMs
  const lambda = new LambdaClient({ maxAttempts: 1 })
  const failure =
    event.RequestType === 'Delete'
      ? undefined
      : await install(lambda, event.ResourceProperties, lastAttemptAt, nonRetryableErrors[event.RequestType])
  const response = await fetch(event.ResponseURL, {
    method: 'PUT',
    // Bytes, because a string would add a content type that the URL was not signed for.
    body: Buffer.from(
      JSON.stringify({
        Status: failure ? 'FAILED' : 'SUCCESS',
        // The response is limited to 4,096 bytes.
        Reason: failure && `txyard could not install the app: ${failure}`.slice(0, 800),
        PhysicalResourceId: 'PhysicalResourceId' in event ? event.PhysicalResourceId : 'txyard-install',
        StackId: event.StackId,
        RequestId: event.RequestId,
        LogicalResourceId: event.LogicalResourceId,
      }),
    ),
    signal: AbortSignal.timeout(responseReserveMs / 2),
  })
  // Lambda runs a failed event again, and an install is safe to repeat.
  if (!response.ok)
    throw new Error(`CloudFormation rejected the response to request ${event.RequestId} with status ${response.status}`)
}

/**
 * Installs `Release`, and resolves to the error text on failure. Retries until `lastAttemptAt`, because a proxy target,
 * a NAT route, a DNS name or a role can be unusable for minutes after CloudFormation reports it as complete.
 */
export async function install(
  lambda: LambdaClient,
  { Sweeper, Release }: InstallProperties,
  lastAttemptAt: number,
  nonRetryableErrorTypes: readonly string[] = nonRetryableErrors.Update,
): Promise<string | undefined> {
  const command = new InvokeCommand({ FunctionName: Sweeper, Payload: JSON.stringify({ install: Release }) })
  for (let retryDelayMs = 500; ; retryDelayMs = Math.min(2 * retryDelayMs, 15_000)) {
    let failure: string
    try {
      const { FunctionError, Payload } = await lambda.send(command, {
        abortSignal: AbortSignal.timeout(attemptTimeoutMs),
      })
      if (!FunctionError) return undefined
      const { errorType, errorMessage } = JSON.parse(Payload?.transformToString() ?? '{}')
      failure = `${errorType}: ${errorMessage}`
      if (nonRetryableErrorTypes.includes(errorType)) return failure
    } catch (error) {
      failure = String(error)
    }
    if (Date.now() + retryDelayMs > lastAttemptAt) return failure
    console.warn(`Failed to install release ${Release}, retrying in ${retryDelayMs} ms: ${failure}`)
    await delay(retryDelayMs)
  }
}
