import { readBoolean } from '../shared/config/read.ts'
import { variables } from '../shared/config/variables.ts'
import { start } from '../shared/operations/start.ts'
import { startBatch } from '../shared/operations/start-batch.ts'
import { TxyardError } from '../shared/model/errors.ts'
import { parseBatchItems, parseStart, startQuery } from '../shared/operations/schemas/start.ts'
import { defaultWaitMs } from '../shared/operations/schemas/transaction.ts'
import { isFinal } from '../shared/model/views.ts'
import { checkId } from '../shared/model/names.ts'
import type { Host } from './host.ts'
import { createApi, type Call, resolveOwner } from './http/api.ts'
import { jsonOf } from './http/request.ts'
import { type HttpResponse, createJsonResponse } from './http/response.ts'
import { type HttpHandler, createHttpHandler } from './http/serve.ts'

/** W3C Trace Context requires that a malformed header is ignored and the request is still served. */
const traceparentPattern = /^00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}$/

type StartCall = Call<{ owner?: string | undefined }>

/** Returns a parser of start bodies, which adds the owner and the trace context of `call`. */
function createStartParser({ caller, query, request }: StartCall): (body: unknown) => ReturnType<typeof parseStart> {
  const owner = resolveOwner(caller, query.owner)
  if (owner === undefined) {
    throw new TxyardError('forbidden', 'A start requires a client key, or an operator key with ?owner=')
  }
  const { traceparent } = request.headers
  return (body) => {
    const parsed = parseStart(body, owner)
    if (traceparent && traceparentPattern.test(traceparent)) parsed.request.traceparent = traceparent
    return parsed
  }
}

async function respondToBatch(call: StartCall): Promise<HttpResponse> {
  const parseItem = createStartParser(call)
  const items = parseBatchItems(jsonOf(call.request, 3))
  return createJsonResponse(await startBatch(call.engine, items, (item) => parseItem(item).request))
}

async function respondToStart(call: StartCall): Promise<HttpResponse> {
  const { request, poll } = createStartParser(call)(jsonOf(call.request))
  const idempotencyKey = call.request.headers['idempotency-key']
  // A caller that sends Idempotency-Key relies on it: ignoring it would start a retried request twice.
  if (idempotencyKey) request.externalId ??= checkId(idempotencyKey, 'The Idempotency-Key header')

  const summary = await start(call.engine, request, poll === 'long' ? { timeoutMs: defaultWaitMs } : undefined)
  return createJsonResponse(summary, isFinal(summary.metadata.status) ? 200 : 202)
}

export function createHandler(host: Host): HttpHandler {
  const { log, withAuthentication } = createApi(host)
  const access = readBoolean(host.env, variables.operatorStart) ? 'both' : undefined
  return createHttpHandler(log, {
    start: withAuthentication(startQuery, respondToStart, access),
    startBatch: withAuthentication(startQuery, respondToBatch, access),
  })
}
