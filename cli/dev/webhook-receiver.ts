import type { APIGatewayProxyEventV2 } from 'aws-lambda'
import { createJsonResponse, createProblemResponse, type HttpResponse } from '../../functions/http/response.ts'
import type { Engine } from '../../shared/operations/engine.ts'
import { TxyardError } from '../../shared/model/errors.ts'
import type { Summary } from '../../shared/model/views.ts'
import { parseJson } from '../../shared/model/json.ts'
import { deriveOwnerSecret } from '../../shared/webhooks/signing.ts'
import { verify } from '../../shared/webhooks/inbound/verify.ts'

export const webhookReceiverPath = '/dev/inbox'

/** Simulates a merchant's server: verifies the signature of a result webhook, and logs the event. */
export async function receiveWebhook(engine: Engine, event: APIGatewayProxyEventV2): Promise<HttpResponse> {
  const rawBody = Buffer.from(event.body ?? '', event.isBase64Encoded ? 'base64' : 'utf8')
  try {
    const { eventType, metadata, data, progressReport } = parseJson(rawBody.toString()) as Summary & {
      eventType: string
    }
    const secrets = (await engine.options.webhookSecrets()).map((master) => deriveOwnerSecret(master, metadata.owner))
    if (await verify.standardWebhooks(secrets)({ rawBody, headers: event.headers, query: {} })) {
      const content = eventType === 'complete' ? { status: metadata.status, data } : { progressReport }
      engine.options.log.info('Webhook received with a valid signature', { txId: metadata.txId, ...content })
      return createJsonResponse({})
    }
  } catch {
    // A malformed body gets the same response as an invalid signature.
  }
  return createProblemResponse(
    new TxyardError('unauthorized', `${webhookReceiverPath} accepts only result webhooks signed by this stack`),
  )
}
