import { type Cursor, getTask } from '../interpreter/cursor.ts'
import { readCursor } from '../interpreter/encoding.ts'
import type { Plan } from '../interpreter/plan.ts'
import { type HistoryEntry, isFinal, type State } from '../model/views.ts'
import { type Fields, getNumber, getReferences } from '../model/fields.ts'
import { getTxShard } from '../model/ids.ts'
import { buildSummary, getSummaryValues } from '../model/summary.ts'
import { parseJson } from '../model/json.ts'
import { constants } from '../model/constants.ts'
import { readMutexHolder } from '../redis/scripts/permits.ts'
import type { Engine } from './engine.ts'
import { type FlowPage, buildFlow, getStepId } from './flow-view.ts'
import { readPlan } from './plans.ts'
import { readTransaction } from './read.ts'

/** lua/includes/switches.lua has the layout. A deleted switch is listed, as null, while it is unacknowledged. */
function buildSwitches(fields: Fields): State['switches'] {
  const clearedAt = getNumber(fields, 'switchesClearedAt') ?? 0
  const switches: [string, State['switches'][string]][] = []
  for (const [field, state] of fields) {
    if (!field.startsWith('switchState:')) continue
    const name = field.slice('switchState:'.length)
    const [acknowledgement, changedAt] = state.split(' ')
    const unacknowledged = acknowledgement !== 'read' && Number(changedAt) > clearedAt
    const value = fields.get(`switch:${name}`)
    if (value || unacknowledged) switches.push([name, { value: value ? parseJson(value) : null, unacknowledged }])
  }
  return Object.fromEntries(switches.toSorted(([a], [b]) => (a < b ? -1 : 1)))
}

/** lua/includes/event-queues.lua has the layout. */
function buildEvents(fields: Fields): State['events'] {
  const queues = [...fields].flatMap(([field, queue]) => {
    if (!field.startsWith('eventQueue:')) return []
    const [head = 0, tail = 0] = queue.split(' ').map(Number)
    return head < tail ? [[field.slice('eventQueue:'.length), { count: tail - head }] as const] : []
  })
  return Object.fromEntries(queues.toSorted(([a], [b]) => (a < b ? -1 : 1)))
}

/** lua/includes/permits.lua lists the kinds of key. */
function describePermitKey(key: string): State['current']['waitingFor'] {
  const [, type = 'throttle', rest = key] = /^(\w+)=(.*)/.exec(key) ?? []
  const words = rest.split(' ')
  return { type: type as 'throttle', name: words[type === 'pause' ? 1 : 0]! }
}

async function buildCurrent(engine: Engine, fields: Fields, plan: Plan, cursor: Cursor): Promise<State['current']> {
  const awaitedKey = fields.has('permit') ? fields.get('permitKey') : undefined
  const waitingFor = awaitedKey ? describePermitKey(awaitedKey) : null
  const holderId = waitingFor?.type === 'mutex' ? await readMutexHolder(engine.store, awaitedKey!) : undefined
  const isOpen = cursor.step && !isFinal(fields.get('status')!)
  const task = isOpen ? getTask(plan, cursor, fields.get('owner')!) : undefined
  return {
    nodeGroup: fields.get('nodeGroup')!,
    nodeId: (fields.get('status') === 'running' ? fields.get('lease') : cursor.node) ?? null,
    pipelineName: task?.pipeline ?? fields.get('transactionType')!,
    stepType: task?.definition.stepType ?? null,
    attempts: getNumber(fields, 'attempts') ?? 0,
    error: cursor.step?.error ?? null,
    throttledBy: waitingFor?.type === 'throttle' ? awaitedKey! : null,
    blockedBy: holderId && holderId !== fields.get('txId') ? holderId : null,
    waitingFor,
    stepState: parseJson(fields.get('stepState') ?? 'null'),
  }
}

function buildRetry(txId: string, fields: Fields): State['retry'] {
  const isAsleep = fields.get('status') === 'sleeping'
  const entry = isAsleep ? getNumber(fields, 'retry_wakeF2i') : undefined
  const names = fields.get('retry_wakeSwitch')?.split(' ') ?? []
  const { eventPrefix } = constants
  const toOneOrMany = (list: string[]): string | string[] | null => (list.length > 1 ? list : (list[0] ?? null))
  return {
    sleepingSince: getNumber(fields, 'retry_sleepingSince') ?? null,
    counter: getNumber(fields, 'retry_counter') ?? 0,
    wakeTime: getNumber(fields, 'retry_wakeTime') ?? null,
    wakeSwitch: toOneOrMany(names.filter((name) => !name.startsWith(eventPrefix))),
    wakeEvent: toOneOrMany(
      names.flatMap((name) => (name.startsWith(eventPrefix) ? name.slice(eventPrefix.length) : [])),
    ),
    wakeNodeGroup: isAsleep ? (fields.get('retry_wakeNodeGroup') ?? null) : null,
    wakeStepId: entry === undefined ? null : getStepId(txId, entry),
    wakeF2i: entry ?? null,
  }
}

function buildWebhook(fields: Fields): State['webhook'] {
  return {
    type: (fields.get('webhook_type') ?? null) as State['webhook']['type'],
    retryCount: getNumber(fields, 'webhook_retryCount') ?? 0,
    status: (fields.get('webhook_status') ?? null) as State['webhook']['status'],
    comment: fields.get('webhook_comment') ?? null,
    initialAttempt: getNumber(fields, 'webhook_initial') ?? null,
    latestAttempt: getNumber(fields, 'webhook_latest') ?? null,
    nextAttempt: getNumber(fields, 'webhook_next') ?? null,
  }
}

export async function readState(engine: Engine, txId: string, page: FlowPage = {}): Promise<State> {
  const { fields, isArchived } = await readTransaction(engine, txId)
  const plan = await readPlan(engine, getTxShard(txId), fields.get('plan')!)
  const cursor = readCursor(plan, fields)
  const { metadata, progressReport, data } = buildSummary(getSummaryValues(fields))
  return {
    txId,
    owner: metadata.owner,
    externalId: metadata.externalId,
    parent: fields.get('parent') ?? null,
    references: getReferences(fields),
    transactionData: {
      transactionType: metadata.transactionType,
      status: metadata.status,
      metadata: { webhook: fields.get('webhook') ?? null, progressReports: fields.has('progressReports') },
      transactionInput: parseJson(fields.get('transactionInput')!),
      transactionOutput: data,
      startTime: metadata.startTime,
      completionTime: metadata.completionTime,
      completionNote: metadata.completionNote,
      lastUpdated: metadata.lastUpdated,
      notifiedTime: metadata.notifiedTime,
      cancelRequested: fields.has('cancelRequested'),
    },
    current: await buildCurrent(engine, fields, plan, cursor),
    retry: buildRetry(txId, fields),
    webhook: buildWebhook(fields),
    progressReport,
    ...buildFlow(txId, fields, plan, cursor, page),
    switches: buildSwitches(fields),
    events: buildEvents(fields),
    history: JSON.parse(fields.get('history') ?? '[]') as HistoryEntry[],
    location: isArchived ? 'archive' : 'redis',
  }
}
