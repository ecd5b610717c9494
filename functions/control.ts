import type { KeyInfo, NewKey } from '../shared/client/responses.ts'
import { abort, cancel, redeliver, resume, skip, wake } from '../shared/operations/control.ts'
import { listKeys, revokeKey, saveKey } from '../shared/operations/keys.ts'
import { setPaused } from '../shared/operations/pause.ts'
import { parsePauseTarget } from '../shared/operations/schemas/pause.ts'
import { TxyardError } from '../shared/model/errors.ts'
import { parseAbort } from '../shared/operations/schemas/abort.ts'
import { parseNewKey } from '../shared/operations/schemas/key.ts'
import { noBody, noQuery, parse } from '../shared/operations/schemas/schema.ts'
import { parseSkip } from '../shared/operations/schemas/skip.ts'
import { targetQuery } from '../shared/operations/schemas/transaction.ts'
import type { ApiKey } from '../shared/model/requests.ts'
import { checkId } from '../shared/model/names.ts'
import { deriveOwnerSecret } from '../shared/webhooks/signing.ts'
import type { Host } from './host.ts'
import { createApi, resolveTxId } from './http/api.ts'
import { generateKey, createKeyRecord } from './http/keys.ts'
import { decodeSegment, jsonOf } from './http/request.ts'
import { createJsonResponse } from './http/response.ts'
import { type HttpHandler, type Responder, createHttpHandler } from './http/serve.ts'

function toKeyInfo({ id, owner, name, createdTime }: ApiKey): KeyInfo {
  return { id, owner, name, createdTime }
}

export function createHandler(host: Host): HttpHandler {
  const { log, withAuthentication } = createApi(host)
  const createActionResponder = (runAction: typeof cancel): Responder =>
    withAuthentication(targetQuery, async (call) => {
      if (call.request.body !== '') parse(noBody, jsonOf(call.request))
      return createJsonResponse(await runAction(call.engine, await resolveTxId(call), call.caller))
    })
  const createPauseResponder = (isPaused: boolean): Responder =>
    withAuthentication(noQuery, async ({ engine, caller, request }) => {
      const target = parsePauseTarget(jsonOf(request))
      await setPaused(engine, target, isPaused)
      log.info(isPaused ? 'Paused' : 'Unpaused', { ...target, by: caller.operator })
      return createJsonResponse({ paused: isPaused })
    })

  return createHttpHandler(log, {
    pause: createPauseResponder(true),
    unpause: createPauseResponder(false),
    cancel: createActionResponder(cancel),
    wake: createActionResponder(wake),
    resume: createActionResponder(resume),
    skip: withAuthentication(targetQuery, async (call) => {
      const skipRequest = parseSkip(jsonOf(call.request))
      return createJsonResponse(await skip(call.engine, await resolveTxId(call), skipRequest, call.caller))
    }),
    redeliver: createActionResponder(redeliver),
    abort: withAuthentication(targetQuery, async (call) => {
      const { note } = parseAbort(jsonOf(call.request))
      return createJsonResponse(await abort(call.engine, await resolveTxId(call), note, call.caller))
    }),
    webhookSecret: withAuthentication(noQuery, async ({ engine, caller: { owner } }) => {
      const [masterSecret] = await engine.options.webhookSecrets()
      if (!masterSecret || !owner) throw new TxyardError('misconfigured', 'No webhook signing secret is configured')
      return createJsonResponse({ secret: deriveOwnerSecret(masterSecret, owner) })
    }),
    createKey: withAuthentication(noQuery, async ({ engine, caller, request }) => {
      const { owner, name } = parseNewKey(jsonOf(request))
      const key = generateKey()
      const record = createKeyRecord(key, owner, name)
      await saveKey(engine, record)
      log.info('A key was created', { id: record.id, owner, by: caller.operator })
      return createJsonResponse({ ...toKeyInfo(record), key } satisfies NewKey, 201)
    }),
    listKeys: withAuthentication(noQuery, async ({ engine }) =>
      createJsonResponse({ keys: (await listKeys(engine)).map(toKeyInfo) }),
    ),
    revokeKey: withAuthentication(noQuery, async ({ engine, caller, parameters }) => {
      const id = checkId(decodeSegment(parameters.id), 'The id of a key')
      // The message omits `id`, which may be the key itself, pasted by mistake.
      if (!(await revokeKey(engine, id))) throw new TxyardError('not_found', 'No key has this id. Ids start with key-')
      log.info('A key was revoked', { id, by: caller.operator })
      return createJsonResponse({ id })
    }),
  })
}
