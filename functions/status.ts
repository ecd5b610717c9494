import { readBoolean } from '../shared/config/read.ts'
import { variables } from '../shared/config/variables.ts'
import { list } from '../shared/operations/list.ts'
import { waitForSummary } from '../shared/operations/long-poll.ts'
import { readSummary } from '../shared/operations/read.ts'
import { checkHealth } from '../shared/operations/store-check.ts'
import { readState } from '../shared/operations/state.ts'
import { readStats } from '../shared/operations/stats.ts'
import { getSwitch } from '../shared/operations/switches.ts'
import { listUnhandledEvents } from '../shared/operations/unhandled-events.ts'
import { listQuery } from '../shared/operations/schemas/list.ts'
import { noQuery } from '../shared/operations/schemas/schema.ts'
import { stateQuery, statusQuery, targetQuery, getWaitOptions } from '../shared/operations/schemas/transaction.ts'
import { unhandledEventsQuery } from '../shared/operations/schemas/unhandled-events.ts'
import { checkSwitchName } from '../shared/model/names.ts'
import type { Host } from './host.ts'
import { createApi, resolveOwner, resolveTxId } from './http/api.ts'
import { fitState } from './http/fit-state.ts'
import { decodeSegment } from './http/request.ts'
import { createJsonResponse, maxResponseBytes } from './http/response.ts'
import { type HttpHandler, createHttpHandler } from './http/serve.ts'

export function createHandler(host: Host): HttpHandler {
  const { log, withAuthentication, getEngine } = createApi(host)
  const operatorStart = readBoolean(host.env, variables.operatorStart)
  return createHttpHandler(log, {
    status: withAuthentication(statusQuery, async (call) => {
      const { engine, caller, query } = call
      const waitOptions = getWaitOptions(query)
      const txId = await resolveTxId(call)
      return createJsonResponse(
        await (waitOptions ? waitForSummary(engine, txId, caller, waitOptions) : readSummary(engine, txId, caller)),
      )
    }),
    list: withAuthentication(listQuery, async ({ engine, caller, query }) =>
      createJsonResponse(await list(engine, { ...query, owner: resolveOwner(caller, query.owner) })),
    ),
    state: withAuthentication(stateQuery, async (call) => {
      const { flowFrom, payloads } = call.query
      const pageOptions = { flowFrom, payloads: payloads !== 'false', maxBytes: maxResponseBytes }
      return createJsonResponse(
        fitState(await readState(call.engine, await resolveTxId(call), pageOptions), maxResponseBytes),
      )
    }),
    getSwitch: withAuthentication(targetQuery, async (call) => {
      const name = checkSwitchName(decodeSegment(call.parameters.name))
      return createJsonResponse({
        value: (await getSwitch(call.engine, await resolveTxId(call), name, call.caller)) ?? null,
      })
    }),
    listUnhandledEvents: withAuthentication(unhandledEventsQuery, async ({ engine, query }) =>
      createJsonResponse(await listUnhandledEvents(engine, query)),
    ),
    stats: withAuthentication(noQuery, async ({ engine }) =>
      createJsonResponse({ ...(await readStats(engine)), operatorStart }),
    ),
    async health() {
      await checkHealth(await getEngine())
      return createJsonResponse({ status: 'ok' })
    },
    async openapi() {
      const { buildOpenApiDocument } = await import('./http/openapi.ts')
      return createJsonResponse(buildOpenApiDocument())
    },
  })
}
