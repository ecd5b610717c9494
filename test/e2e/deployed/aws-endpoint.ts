// The AWS endpoint of the deployed functions: Invoke and GetSecretValue, each checked against the function's role.
import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http'
import { json } from 'node:stream/consumers'
import { sendResponse } from '../../../cli/aws/http.ts'
import { createInvokeListener } from '../../../cli/aws/lambda.ts'
import { getLambdaArn } from './assembly.ts'
import type { LambdaService } from './lambda-service.ts'
import type { SecretsManager } from './secrets-manager.ts'

export interface AwsCall {
  caller: string
  action: string
  resource: string
}

export interface AwsHooks {
  /** Called for every authorized call. It can delay the call, or fail it as AWS does under load or in an outage. */
  onCall?(call: AwsCall): 'throttle' | 'fail' | void | Promise<'throttle' | 'fail' | void>
}

interface Services {
  lambda: LambdaService
  secrets: SecretsManager
  onDenied(call: AwsCall): void
  onError(error: unknown): void
}

function sendJson(response: ServerResponse, statusCode: number, body: object, errorType?: string) {
  const headers = { 'content-type': 'application/json', ...(errorType && { 'x-amzn-errortype': errorType }) }
  sendResponse(response, { statusCode, headers, body: JSON.stringify({ ...body, __type: errorType }) })
}

function sendError(response: ServerResponse, statusCode: number, type: string) {
  sendJson(response, statusCode, { message: type }, type)
}

export function createAwsEndpoint({ lambda, secrets, onDenied, onError }: Services, hooks: AwsHooks): RequestListener {
  const invoke = createInvokeListener((name) => (lambda.has(name) ? (e) => lambda.invoke(name, e) : undefined), onError)

  async function handleRequest(request: IncomingMessage, response: ServerResponse) {
    const [, caller = '', service] =
      /Credential=([^/]+)\/\d+\/[^/]+\/([^/]+)/.exec(request.headers.authorization!) ?? []
    const invoked = /^\/2015-03-31\/functions\/([^/]+)\/invocations/.exec(request.url!)?.[1]
    const operation = String(request.headers['x-amz-target'] ?? request.url).replace(/^\w+\./, '')
    const input: any = service === 'secretsmanager' ? await json(request) : {}
    const call = invoked
      ? { caller, action: 'lambda:InvokeFunction', resource: getLambdaArn(invoked) }
      : { caller, action: `${service}:${operation}`, resource: input.SecretId ?? '*' }
    if (!lambda.isAllowed(caller, call.action, call.resource)) {
      onDenied(call)
      return sendError(response, 403, 'AccessDeniedException')
    }

    const fault = await hooks.onCall?.(call)
    if (fault === 'throttle') return sendError(response, 429, 'TooManyRequestsException')
    if (fault === 'fail') return sendError(response, 500, 'ServiceException')
    if (invoked) return invoke(request, response)
    if (call.action !== 'secretsmanager:GetSecretValue') return sendError(response, 400, 'UnknownOperationException')
    const version = secrets.getVersion(input.SecretId, input.VersionStage)
    return version ? sendJson(response, 200, version) : sendError(response, 400, 'ResourceNotFoundException')
  }
  return (request, response) => void handleRequest(request, response).catch(() => response.destroy())
}
