import { parseEventWrite } from '../shared/operations/schemas/event.ts'
import { sendEvent } from '../shared/operations/send-event.ts'
import { setSwitch } from '../shared/operations/switches.ts'
import { parseSwitchWrite } from '../shared/operations/schemas/switch.ts'
import { targetQuery } from '../shared/operations/schemas/transaction.ts'
import type { Host } from './host.ts'
import { createApi, resolveTxId } from './http/api.ts'
import { decodeSegment, jsonOf } from './http/request.ts'
import { createJsonResponse } from './http/response.ts'
import { type HttpHandler, createHttpHandler } from './http/serve.ts'

export function createHandler(host: Host): HttpHandler {
  const { log, withAuthentication } = createApi(host)
  return createHttpHandler(log, {
    setSwitch: withAuthentication(targetQuery, async (call) => {
      const write = parseSwitchWrite(decodeSegment(call.parameters.name), jsonOf(call.request))
      return createJsonResponse(await setSwitch(call.engine, await resolveTxId(call), write, call.caller))
    }),
    sendEvent: withAuthentication(targetQuery, async (call) => {
      const event = parseEventWrite(decodeSegment(call.parameters.name), jsonOf(call.request))
      return createJsonResponse(await sendEvent(call.engine, await resolveTxId(call), event, call.caller))
    }),
  })
}
