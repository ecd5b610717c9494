import type { Cursor, StoredEntry } from '../interpreter/cursor.ts'
import { decodeEntry } from '../interpreter/encoding.ts'
import type { Plan } from '../interpreter/plan.ts'
import { type FlowEntry, isFinal, type State, type Status, type StepState } from '../model/views.ts'
import { type Fields, getNumber } from '../model/fields.ts'
import { computeDigest } from '../model/ids.ts'
import { parseJson } from '../model/json.ts'

export interface FlowPage {
  flowFrom?: number | undefined
  maxBytes?: number | undefined
  /** False leaves the entries' inputs and outputs out. */
  payloads?: boolean | undefined
}

/** About what an entry and its step add to a response, besides their payloads. */
const entryBytes = 900

export function getStepId(txId: string, entry: number): string {
  return `s-${computeDigest(`${txId} ${entry}`)}${entry.toString(16).padStart(8, '0')}`
}

/** Every entry: those that have ended from their fields, and the rest from the cursor. */
function listEntries(fields: Fields, cursor: Cursor, status: Status): (StoredEntry & { isOpen?: boolean })[] {
  const ended = isFinal(status) ? { status, isOpen: false } : { isOpen: true }
  const endTime = getNumber(fields, 'completionTime') ?? 0
  const entries: (StoredEntry & { isOpen?: boolean })[] = []
  for (let index = 1; index < cursor.entryCount; index++) {
    const text = fields.get(`flow:${index}`)
    if (text) entries[index] = decodeEntry(text)
  }
  cursor.frames.forEach(({ entry, pipeline, input, enteredAt }, level) => {
    const { entry: parent = -1, index = 0 } = cursor.frames[level - 1] ?? {}
    entries[entry] = { parent, index, pipeline, input, times: [enteredAt, enteredAt, endTime], ...ended }
  })
  const note = fields.get('completionNote')
  Object.assign(entries[0]!, { output: isFinal(status) ? 'txOutput' : undefined, note: note && parseJson(note) })

  const { step, ending, undo, frames, node } = cursor
  if (step) {
    const { entry: parent, index } = frames.at(-1)!
    const position =
      ending && undo
        ? {
            parent: undo.parent,
            index: undo.index,
            phase: undo.phase,
            undoes: undo.entry,
            input: entries[undo.entry]!.input,
          }
        : { parent, index, input: cursor.input }
    const { enteredAt, startedAt = 0, failures, error } = step
    const sleeps = getNumber(fields, 'retry_counter')
    entries[step.entry] = {
      ...position,
      times: [enteredAt, startedAt, endTime],
      node,
      failures,
      error,
      sleeps,
      ...ended,
    }
  }
  return entries
}

/** The audit trail: what ran, in order, and the same as a tree of steps. */
export function buildFlow(
  txId: string,
  fields: Fields,
  plan: Plan,
  cursor: Cursor,
  { flowFrom = 0, maxBytes = Infinity, payloads = true }: FlowPage,
): Pick<State, 'steps' | 'flow' | 'flowNext'> {
  const status = fields.get('status') as Status
  const entries = listEntries(fields, cursor, status)
  const stepIds = entries.map((_, index) => getStepId(txId, index))
  const states: StepState[] = []
  entries.forEach((entry, index) => {
    const parent = states[entry.parent]
    const ownStatus = entry.isOpen ? (entry.pipeline ? 'running' : status) : (entry.status ?? 'success')
    const definition = parent?.pipelineSteps![entry.index]
    const sequence = `${entry.index + 1}${entry.phase ? `-${entry.phase}` : ''}`
    states[index] = {
      vogPath: parent
        ? `${parent.vogPath},${sequence}=PC.${definition!.stepType}`
        : `${txId.slice(-6)}=${entry.pipeline}`,
      vogI: entry.index,
      vogP: stepIds[entry.parent] ?? null,
      level: parent ? parent.level + 1 : 0,
      fullSequence: parent ? `${parent.fullSequence}.${sequence}` : txId.slice(-6),
      status: ownStatus,
      stepDefinition: definition ?? entry.pipeline!,
      ...(entry.pipeline && { pipelineSteps: plan.get(entry.pipeline)!.steps, childStepIds: [] }),
    }
    parent?.childStepIds!.push(stepIds[index]!)
    if (entry.phase === 'rollback' && ownStatus === 'success') states[entry.undoes!]!.status = 'rolledBack'
  })

  const steps: State['steps'] = {}
  const flow: FlowEntry[] = []
  let bytes = 0
  for (let i = flowFrom; i < entries.length; i++) {
    const entry = entries[i]
    if (!entry) continue
    const passesOn = !entry.isOpen && !entry.status && !entry.phase
    const input = (payloads && fields.get(entry.input)) || 'null'
    const output = (payloads && fields.get(entry.output ?? '')) || (passesOn ? input : 'null')
    const { stepDefinition, pipelineSteps = [] } = states[i]!
    bytes += Buffer.byteLength(input) + Buffer.byteLength(output) + entryBytes + pipelineSteps.length * 100
    if (bytes > maxBytes && flow.length > 0) return { steps, flow, flowNext: i }
    steps[stepIds[i]!] = states[i]!
    flow.push({
      i,
      ...(i > 0 && { p: entry.parent }),
      stepId: stepIds[i]!,
      phase: entry.pipeline ? 'pipeline' : (entry.phase ?? 'invoke'),
      stepType: typeof stepDefinition === 'string' ? null : stepDefinition.stepType,
      ...(entry.pipeline && { pipelineName: entry.pipeline }),
      ...(entry.undoes !== undefined && { undoes: entry.undoes }),
      ts1: entry.times[0],
      ts2: entry.times[1],
      ts3: entry.times[2],
      nodeId: entry.node ?? null,
      vog_nodeGroup: plan.get(entry.pipeline ?? entries[entry.parent]!.pipeline!)!.nodeGroup,
      input: parseJson(input),
      output: parseJson(output),
      note: entry.note ?? null,
      completionStatus: entry.isOpen ? null : (entry.status ?? 'success'),
      failedAttempts: entry.failures ?? 0,
      error: entry.error ?? null,
      sleeps: entry.sleeps ?? 0,
    })
  }
  return { steps, flow, flowNext: null }
}
