import { checkInput } from '../definition/check-input.ts'
import { LimitError, TxyardError, UnavailableError } from '../model/errors.ts'
import type { Fields } from '../model/fields.ts'
import { formatValue } from '../model/format-value.ts'
import { computeExternalDigest, generateId, getDigestShard, getStartTime, getTxShard } from '../model/ids.ts'
import { toCanonicalJson, encodeValue, parseJson } from '../model/json.ts'
import { limits } from '../model/limits.ts'
import { computeMutexDigest } from '../model/mutex.ts'
import type { StartRequest, WaitOptions } from '../model/requests.ts'
import { buildSummary, formatIsoTime, getSummaryValues } from '../model/summary.ts'
import type { Status, Summary } from '../model/views.ts'
import { readFields, type StartArguments, startTransaction } from '../redis/scripts/transactions.ts'
import { createByteLimitError } from './access.ts'
import type { Engine } from './engine.ts'
import { continueLongPoll, getWatchMs, waitForSummary } from './long-poll.ts'
import { findArchivedExternalId, findExternalId, readSummary, readTransaction } from './read.ts'
import { flushOutbox } from './relay.ts'
import { verifyStores } from './store-check.ts'

const maxAttempts = 6

function createUnknownTypeError(transactionType: string): TxyardError {
  return new TxyardError('unknown_transaction_type', `There is no pipeline ${formatValue(transactionType)} to start`)
}

/** Validates a start, and gives the fields that the transaction takes from it. `input` is the JSON of its data. */
async function buildFields(
  engine: Engine,
  request: StartRequest,
  input: string,
): Promise<Pick<StartArguments, 'fields' | 'byteCount'>> {
  const { transactionType, externalId, webhook, progressReports, startAt, traceparent } = request
  const fields: Fields = new Map([['transactionInput', input]])
  let byteCount = Buffer.byteLength(input)
  if (engine.options.app) {
    const pipeline = (await engine.app()).pipelines.get(transactionType)
    if (!pipeline?.startable) throw createUnknownTypeError(transactionType)
    if (pipeline.input) {
      const checked = encodeValue(await checkInput(pipeline, parseJson(input)), 'The data')
      const field = checked === input ? 'transactionInput' : 'output:checked'
      fields.set(field, checked).set('checkedInput', field)
      if (checked !== input) byteCount += Buffer.byteLength(checked)
    }
  }
  if (webhook !== undefined) {
    const { checkWebhookUrl } = await import('../webhooks/outbound/address-guard.ts')
    const url = checkWebhookUrl(webhook, engine.options.allowedWebhookHosts)
    fields.set('webhook', url).set('webhook_host', new URL(url).host)
    byteCount += url.length
  }
  if (startAt !== undefined && startAt - engine.store.clock.now() > limits.sleepMs) {
    throw new LimitError(`metadata.startAt is ${formatIsoTime(String(startAt))}; the limit is 10 years ahead`)
  }
  if (externalId !== undefined) fields.set('externalId', externalId)
  if (progressReports) fields.set('progressReports', '1')
  if (traceparent) fields.set('traceparent', traceparent)
  return { fields, byteCount }
}

/** The key comes from the input as the schema gave it, so that values which it normalizes share a mutex. */
function getMutexArgument(transactionType: string, by: string, fields: Fields): StartArguments['mutex'] {
  const input = parseJson(fields.get(fields.get('checkedInput') ?? 'transactionInput')!)
  return { by, digest: computeMutexDigest(transactionType, by, input) }
}

/** If the input lacks the key, Redis is asked: the start may be a repeat, or a deploy may have changed the mutex. */
function tryGetCachedMutex(engine: Engine, transactionType: string, fields: Fields): StartArguments['mutex'] {
  const by = engine.mutexPaths.get(transactionType)
  try {
    return by === undefined ? undefined : getMutexArgument(transactionType, by, fields)
  } catch {
    return undefined
  }
}

/** A mutex may be on another shard. Its queue must have the request before the start is acknowledged. */
async function flushMutexRequest({ store }: Engine, txId: string): Promise<void> {
  if (store.shards > 1) await flushOutbox(store, getTxShard(txId))
}

function buildFirstSummary(request: StartRequest, txId: string, status: Status): Summary {
  const startTime = formatIsoTime(String(getStartTime(txId)))
  return {
    metadata: {
      owner: request.owner,
      txId,
      externalId: request.externalId ?? null,
      transactionType: request.transactionType,
      status,
      sequenceOfUpdate: 1,
      startTime,
      completionTime: null,
      completionNote: null,
      lastUpdated: startTime,
      notifiedTime: null,
    },
    progressReport: null,
    data: null,
  }
}

/** Responds to a repeated start with the first transaction, if it has the same type and data. */
async function handleRepeat(
  engine: Engine,
  txId: string,
  { transactionType, input }: { transactionType: string; input: string },
  wait: WaitOptions | undefined,
): Promise<Summary> {
  const live = (
    await readFields(engine.store, txId, ['transactionType', 'transactionInput', 'mutexes', 'completionTime'])
  )?.fields
  const first = live?.has('transactionInput') ? live : (await readTransaction(engine, txId)).fields
  const hasSameType = first.get('transactionType') === transactionType
  if (
    !hasSameType ||
    toCanonicalJson(parseJson(first.get('transactionInput')!)) !== toCanonicalJson(parseJson(input))
  ) {
    const difference = hasSameType ? 'other data' : 'another transactionType'
    throw new TxyardError('external_id_conflict', `This externalId started ${txId}, with ${difference}`)
  }
  // The first start may have failed before it was acknowledged.
  if (first.has('mutexes') && !first.has('completionTime')) await flushMutexRequest(engine, txId)
  if (wait) return waitForSummary(engine, txId, {}, wait)
  return first === live ? readSummary(engine, txId, {}) : buildSummary(getSummaryValues(first))
}

export async function start(engine: Engine, request: StartRequest, wait?: WaitOptions): Promise<Summary> {
  const { store, replyQueue } = engine
  const { owner, transactionType, externalId, startAt, otherMutexKey } = request
  const input = encodeValue(request.data, 'The data')
  let validated
  try {
    validated = await buildFields(engine, request, input)
  } catch (error) {
    // A deploy may have tightened the schema or removed the pipeline since the first start was accepted.
    const earlierId = externalId === undefined ? undefined : await findExternalId(engine, owner, externalId)
    if (!earlierId) throw error
    return handleRepeat(engine, earlierId, { transactionType, input }, wait)
  }

  const { fields, byteCount } = validated
  const random = generateId()
  const externalDigest = externalId === undefined ? undefined : computeExternalDigest(owner, externalId)
  const shard = getDigestShard(externalDigest ?? random, store.shards)
  const deadline = Date.now() + (wait?.timeoutMs ?? 0)
  using listener = wait && replyQueue.listen(shard, random)
  let mutex = tryGetCachedMutex(engine, transactionType, fields)
  for (let attempt = 0, token: string | undefined; attempt < maxAttempts; attempt++) {
    const longPoll = wait && { replyQueue: replyQueue.id, waitMs: getWatchMs(deadline) }
    const args = {
      random,
      owner,
      transactionType,
      externalDigest,
      token,
      startAt,
      longPoll,
      byteCount,
      fields,
      mutex,
      otherMutexKey,
    }
    const result = await startTransaction(store, shard, args)
    switch (result.status) {
      case 'started': {
        const { txId, transactionStatus, hasMutex } = result
        if (hasMutex) await flushMutexRequest(engine, txId)
        const getFirstSummary = (): Summary => buildFirstSummary(request, txId, transactionStatus)
        if (!listener) return getFirstSummary()
        // The start is stored, and an error would suggest that it may not be.
        return await continueLongPoll(
          engine,
          listener,
          { txId, owner, afterSequence: undefined, deadline },
          true,
        ).catch(getFirstSummary)
      }
      case 'repeat':
        return await handleRepeat(engine, result.txId, { transactionType, input }, wait)
      case 'mutex':
        engine.mutexPaths.set(transactionType, result.by)
        mutex = getMutexArgument(transactionType, result.by, fields)
        break
      case 'lookup': {
        const earlierId = await findArchivedExternalId(engine, owner, externalId!)
        if (earlierId) return await handleRepeat(engine, earlierId, { transactionType, input }, wait)
        token = result.token
        break
      }
      case 'lost':
        throw new TxyardError(
          'external_id_conflict',
          `The externalId ${formatValue(externalId)} started a transaction that was lost with a restored backup of Postgres`,
        )
      case 'unverified':
        await verifyStores(engine, shard)
        break
      case 'unknownType':
        throw createUnknownTypeError(transactionType)
      case 'tooManyUnfinished':
        throw new TxyardError(
          'too_many_unfinished',
          `The owner ${formatValue(owner)} has reached its limit of unfinished transactions`,
        )
      case 'tooManyBytes':
        throw createByteLimitError(`The owner ${formatValue(owner)}`)
    }
  }
  throw new UnavailableError(
    `The archive took too long to say whether the externalId ${formatValue(externalId)} has been used`,
  )
}
