import pMap from 'p-map'
import { errorStatus, LimitError, TxyardError } from '../model/errors.ts'
import { formatValue } from '../model/format-value.ts'
import { toJson } from '../model/json.ts'
import { limits } from '../model/limits.ts'
import { getMutexKey } from '../model/mutex.ts'
import type { BatchResult, StartRequest } from '../model/requests.ts'
import type { Summary } from '../model/views.ts'
import { readPipelineMutex } from '../redis/scripts/admin.ts'
import type { Engine } from './engine.ts'
import { start } from './start.ts'

/** Two full script calls. */
const concurrentStarts = 256
/** With 1,000 summaries, the results stay under Lambda's response limit. */
const maxPayloadBytes = 2 * 2 ** 20

function toErrorResult(engine: Engine, error: unknown): BatchResult {
  if (error instanceof TxyardError) return { error: { code: error.code, message: error.message } }
  engine.options.log.error('A start in a batch failed', { error })
  return { error: { code: 'internal', message: 'The start failed unexpectedly' } }
}

/** The mutex key of each request that has one. A request with an invalid key fails when it is started. */
function createKeyReader(engine: Engine): (request: StartRequest) => Promise<string | undefined> {
  const mutexes = new Map<string, ReturnType<typeof readPipelineMutex>>()
  return async ({ transactionType, owner, data }) => {
    const mutex = await mutexes.getOrInsertComputed(transactionType, () =>
      readPipelineMutex(engine.store, transactionType),
    )
    try {
      return mutex && getMutexKey(transactionType, mutex, owner, data)
    } catch {
      return undefined
    }
  }
}

/**
 * Starts each of `items`, which `parseItem` turns into a request, and gives a result for each in order. Items with the
 * same mutex key are started one after another, so that they run in the order of the list.
 */
export async function startBatch(
  engine: Engine,
  items: unknown,
  parseItem: (item: unknown) => StartRequest,
): Promise<{ results: BatchResult[] }> {
  if (!Array.isArray(items)) {
    throw new TxyardError('invalid_request', `transactions must be a list, not ${formatValue(items)}`)
  }
  if (items.length > limits.batchStarts) {
    throw new LimitError(`The batch has ${items.length} transactions; the limit is ${limits.batchStarts}`)
  }
  const results: BatchResult[] = []
  const groups = new Map<string | number, { index: number; request: StartRequest }[]>()
  const readKey = createKeyReader(engine)
  for (const [index, item] of items.entries()) {
    let request: StartRequest
    try {
      request = parseItem(item)
      if (request.externalId === undefined) {
        throw new TxyardError('invalid_request', 'metadata.externalId is required in a batch')
      }
    } catch (error) {
      results[index] = toErrorResult(engine, error)
      continue
    }
    groups.getOrInsert((await readKey(request)) ?? index, []).push({ index, request })
  }

  let payloadBytes = 0
  function toSummaryResult(summary: Summary): BatchResult {
    const { metadata, data, progressReport } = summary
    if (data === null && progressReport === null && metadata.completionNote === null) return { summary }
    payloadBytes += Buffer.byteLength(toJson([data, progressReport, metadata.completionNote]))
    if (payloadBytes <= maxPayloadBytes) return { summary }
    return {
      summary: { metadata: { ...metadata, completionNote: null }, progressReport: null, data: null },
      isTruncated: true,
    }
  }

  async function startGroup(group: { index: number; request: StartRequest }[]): Promise<void> {
    let transientFailure: BatchResult | undefined
    for (const { index, request } of group) {
      const result: BatchResult = (results[index] =
        transientFailure ??
        (await start(engine, request).then(toSummaryResult, (error: unknown) => toErrorResult(engine, error))))
      // The caller will send this one again, and the later ones of its mutex key must not overtake it.
      if (result.error && errorStatus[result.error.code] >= 429) transientFailure = result
    }
  }
  await pMap(groups.values(), startGroup, { concurrency: concurrentStarts })
  return { results }
}
