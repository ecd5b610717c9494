import type { Engine } from '../../shared/operations/engine.ts'
import { findExternalId } from '../../shared/operations/read.ts'
import { TxyardError } from '../../shared/model/errors.ts'
import { type Field, parse } from '../../shared/operations/schemas/schema.ts'
import type { Caller } from '../../shared/model/requests.ts'
import { formatValue } from '../../shared/model/format-value.ts'
import type { Host } from '../host.ts'
import type { Access, Route } from '../routes.ts'
import { type Runtime, createRuntime } from '../runtime.ts'
import { createAuthenticator } from './authenticate.ts'
import { decodeSegment, queryOf, type Request } from './request.ts'
import type { HttpResponse } from './response.ts'
import type { Responder } from './serve.ts'

/** An authenticated request whose key has access to its route. */
export interface Call<Query> {
  readonly engine: Engine
  readonly caller: Caller
  readonly request: Request
  readonly parameters: Readonly<Record<string, string>>
  readonly query: Query
}

export interface Api extends Runtime {
  /**
   * Creates a responder that authenticates the key, validates the query and then calls `respond`. `access` overrides
   * the route's access rule.
   */
  readonly withAuthentication: <Query>(
    query: Field<Query>,
    respond: (call: Call<Query>) => Promise<HttpResponse>,
    access?: Access,
  ) => Responder
}

export function createApi(host: Host): Api {
  const runtime = createRuntime(host)
  const authenticate = createAuthenticator(host.env)
  return {
    ...runtime,
    withAuthentication(schema, respond, access) {
      const parseQuery = createQueryParser(schema)
      return async (request, { route, parameters }) => {
        const engine = await runtime.getEngine()
        const caller = await authenticate(engine, request.headers.authorization)
        checkAccess(route, access ?? route.access, caller)
        return await respond({ engine, caller, request, parameters, query: parseQuery(request) })
      }
    },
  }
}

/** Most requests have no query string, so the parsed empty query is cached. */
function createQueryParser<Query>(schema: Field<Query>): (request: Request) => Query {
  let emptyQuery: Query | undefined
  return (request) =>
    request.query.length > 0 ? parse(schema, queryOf(request)) : (emptyQuery ??= Object.freeze(parse(schema, {})))
}

function checkAccess({ method, path }: Route, access: Access, { owner }: Caller): void {
  if (access === 'operator' && owner !== undefined) {
    throw new TxyardError('forbidden', `${method} ${path} requires an operator key`)
  }
  if (access === 'client' && owner === undefined) {
    throw new TxyardError('forbidden', `${method} ${path} requires a client key: an operator key has no owner`)
  }
}

/** Returns the owner that a request applies to: a client key's owner, or `requestedOwner` for an operator key. */
export function resolveOwner(caller: Caller, requestedOwner: string | undefined): string | undefined {
  if (caller.owner === undefined || requestedOwner === undefined || requestedOwner === caller.owner)
    return caller.owner ?? requestedOwner
  throw new TxyardError(
    'forbidden',
    `This key belongs to the owner ${caller.owner} and cannot act for ${formatValue(requestedOwner)}`,
  )
}

/** Returns the txId in the path, or looks it up by `externalId` if the path's id is `external`. */
export async function resolveTxId(
  call: Call<{ externalId?: string | undefined; owner?: string | undefined }>,
): Promise<string> {
  const { engine, caller, parameters, query } = call
  const { externalId, owner = caller.owner } = query
  if (parameters.id !== 'external') {
    if (externalId === undefined && query.owner === undefined) return decodeSegment(parameters.id)
    throw new TxyardError('invalid_request', 'externalId and owner apply only when the id in the path is "external"')
  }
  if (externalId === undefined) throw new TxyardError('invalid_request', 'The id "external" requires ?externalId=')
  if (owner === undefined) {
    throw new TxyardError('invalid_request', 'An externalId is unique per owner, so an operator key must add &owner=')
  }
  const txId = owner === (caller.owner ?? owner) ? await findExternalId(engine, owner, externalId) : undefined
  if (txId === undefined) {
    throw new TxyardError('not_found', `No transaction has the externalId ${formatValue(externalId)}`)
  }
  return txId
}
