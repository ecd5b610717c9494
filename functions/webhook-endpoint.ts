import type { RawWebhookRequest } from '../shared/definition/webhook.ts'
import { deliverEvent } from '../shared/operations/events.ts'
import { errorStatus, TxyardError } from '../shared/model/errors.ts'
import { formatValue } from '../shared/model/format-value.ts'
import { parseOwnedStart } from '../shared/operations/schemas/start.ts'
import { start } from '../shared/operations/start.ts'
import { readEvents, buildReply, type RoutedAction } from '../shared/webhooks/inbound/route.ts'
import type { Host } from './host.ts'
import { getBodyBytes, getQueryEntries } from './http/request.ts'
import { createJsonResponse } from './http/response.ts'
import { type HttpHandler, createHttpHandler } from './http/serve.ts'
import { createRuntime } from './runtime.ts'

export function createHandler(host: Host): HttpHandler {
  const { log, loadApp, getEngine } = createRuntime(host)
  return createHttpHandler(log, {
    async providerWebhook(request, { parameters: { name = '' } }) {
      const webhook = (await loadApp()).webhooks.get(name)
      if (!webhook) throw new TxyardError('not_found', `No webhook is named ${formatValue(name)}`)
      let rawRequest: RawWebhookRequest
      let events: RoutedAction[]
      try {
        const query = Object.fromEntries(getQueryEntries(request))
        rawRequest = { rawBody: getBodyBytes(request), headers: request.headers, query }
        events = await readEvents(webhook, rawRequest, parseOwnedStart)
      } catch (error) {
        // Only the provider sees the response, so a wrong secret or charset would otherwise go unnoticed.
        log.warn('A webhook was refused', { webhook: name, error })
        throw error
      }

      // One at a time, since a later event may overwrite an earlier one.
      try {
        for (const event of events) {
          const engine = await getEngine()
          await ('start' in event ? start(engine, event.start) : deliverEvent(engine, name, event))
        }
      } catch (error) {
        if (error instanceof TxyardError && errorStatus[error.code] < 500)
          log.warn('A webhook was refused', { webhook: name, error })
        throw error
      }

      const response = createJsonResponse({ received: true })
      const reply = await buildReply(webhook, rawRequest)
      if (!reply) return response
      return { ...response, headers: { ...response.headers, 'content-type': reply.contentType }, body: reply.body }
    },
  })
}
