import type { App } from '../definition/app.ts'
import { getTask, type Task } from '../interpreter/cursor.ts'
import { MissingFieldsError } from '../interpreter/draft.ts'
import { decodeEntry } from '../interpreter/encoding.ts'
import type { Outcome } from '../interpreter/outcome.ts'
import { computeTransition, type Transition } from '../interpreter/transition.ts'
import { LimitError } from '../model/errors.ts'
import { limits } from '../model/limits.ts'
import type { Engine } from '../operations/engine.ts'
import { runIsolated } from './isolation.ts'
import type { CommitResult, LeasedTransaction } from './leased-transaction.ts'
import { createStateLimitError, getOnceFields } from './once-values.ts'
import type { RunControl } from './run-control.ts'
import { getRunnable, type Runnable } from './runnable.ts'
import { createStuckOutcome, type RunHost, StepExecutor } from './step-executor.ts'
import { isTracing, runInSpan } from './tracing.ts'

/** What executing a transaction needs of its runner. */
export interface ExecutionHost extends RunHost {
  readonly app: App
  readonly id: string
  readonly nodeGroup: string
  /** It runs quarantined transactions, and returns each to the queue after one run. */
  readonly isQuarantine: boolean
  readonly isDraining: boolean
  /** Whether the lease is known not to have expired. */
  hasLease(): boolean
  /** Rejects if the lease has been reclaimed. */
  renewLease(): Promise<void>
  /** Whether the installed release has a step type that this one lacks. If so, this runner drains. */
  isOutdatedFor(stepType: string): Promise<boolean>
}

/** Long enough for a newer runner to take over, and keeps an older one from spinning on what it cannot run. */
const handoverDelayMs = 500
/** A run that ends sooner is reported to its resource by its commit alone. */
const reportBeginAfterMs = 10

/** Reads what a run needs besides the metadata: its input, state and `once` values, and those of the step that it undoes. */
async function loadRunFields(tx: LeasedTransaction, runnable: Runnable): Promise<RunControl['undone']> {
  const { ending, undo, step, input } = tx.cursor
  const names = getOnceFields([step!.onceFrom, tx.getNumber('onceCount')])
  if (step!.stateBytes) names.push('stepState')
  if (!ending) {
    await tx.loadFields(runnable.readsOwnInput ? names : [input, ...names])
    return undefined
  }
  const field = `flow:${undo!.entry}`
  await tx.loadFields([field])
  const undone = decodeEntry(tx.fields.get(field)!)
  const payloads = runnable.readsOwnInput ? [] : [undone.input, undone.output ?? undone.input]
  await tx.loadFields([...new Set(payloads), ...names, ...getOnceFields(undone.once ?? [0, 0])])
  return { ...undone, entry: undo!.entry }
}

/** Accounts for a crash of the transaction's last runner, in which the open step may have been running. */
function recordCrash(tx: LeasedTransaction, runnable: Runnable | undefined, now: number): void {
  const step = tx.cursor.step!
  const crashCount = tx.getNumber('crashes')
  if (crashCount === (step.seenCrashes ?? 0)) return
  step.startedAt ??= step.enteredAt
  step.outcomeUnknown = true
  const cause = tx.fields.get('crashCause')
  step.error = cause
    ? `The runner lost its lease: ${cause}`
    : 'The runner crashed, or was silent for longer than its lease'
  if (!runnable) return
  const { rollback, abandon, irreversible, settleTimeMs } = runnable.rules
  step.seenCrashes = crashCount
  if (rollback || abandon || irreversible) tx.cursor.settlesAt = now + settleTimeMs
}

/** `request` is the field `skipRequest`: an operator's note and any output, as JSON on a line each. */
function getSkipOutcome(request: string, { phase }: Task, runnable: Runnable | undefined): Outcome {
  const [note, text] = request.split('\n')
  const output = text || undefined
  if (phase === 'check') return { kind: 'checked', output }
  const reversibility = runnable?.rules.irreversible && { isReversible: false }
  return { kind: 'succeeded', output, note: JSON.parse(note!) as string, ...reversibility }
}

/** The outcome of a task that must not run here and now, or undefined if it may. */
function getPrecheckOutcome(
  host: ExecutionHost,
  tx: LeasedTransaction,
  task: Task,
  { rules }: Runnable,
): Outcome | undefined {
  const { step, settlesAt, irreversible } = tx.cursor
  if (tx.getNumber('attempts') >= rules.attempts) return { kind: 'exhausted' }
  if (settlesAt && settlesAt > host.engine.store.clock.now()) return { kind: 'notRun', retryAt: settlesAt }
  const resource = rules.resource?.name
  const transactionType = tx.fields.get('transactionType')
  if (tx.lease.isPaused('transactionType', transactionType)) {
    return { kind: 'notRun', pause: `transactionType ${transactionType}` }
  }
  if (tx.lease.isPaused('resource', resource)) return { kind: 'notRun', pause: `resource ${resource}` }
  if (host.isDraining || (resource !== undefined && resource !== tx.heldResource)) return { kind: 'notRun' }
  if (task.phase !== 'invoke') return undefined
  if (step!.entry > limits.steps) {
    return createStuckOutcome(task, new LimitError(`it is step ${step!.entry}; the limit is ${limits.steps} steps`))
  }
  return rules.irreversible && !irreversible ? { kind: 'beginning' } : undefined
}

/** Reports the begin of a run that lasts, and records how it ended for the commit that releases its permit. */
async function trackResourceRun(tx: LeasedTransaction, resource: string, running: Promise<Outcome>): Promise<Outcome> {
  let report: Promise<unknown> | undefined
  // If the lease is lost, the commit fails too.
  const reportBegin = (): unknown => (report = tx.lease.beginResourceRun(tx.txId, resource).catch(() => {}))
  const timer = setTimeout(reportBegin, reportBeginAfterMs)
  const outcome = await running.finally(() => clearTimeout(timer))
  await report
  const result = outcome.kind === 'error' ? 'failure' : outcome.kind === 'notRun' ? '' : 'success'
  tx.resourceRun = { result, pauseMs: outcome.kind === 'retry' ? outcome.pauseMs : undefined }
  return outcome
}

async function runTask(host: ExecutionHost, tx: LeasedTransaction, task: Task, runnable: Runnable): Promise<Outcome> {
  const { engine } = host
  const { ending, step, input } = tx.cursor
  if (tx.isLarge) await tx.reservePayloads()
  const isLoaded = !ending && !step!.stateBytes && tx.fields.has(input) && step!.onceFrom === tx.getNumber('onceCount')
  const undone = isLoaded ? undefined : await loadRunFields(tx, runnable)
  // Recheck the lease: it may have expired while the process was suspended or its event loop blocked.
  if (!host.hasLease()) await host.renewLease()
  const startedAt = engine.store.clock.now()
  step!.startedAt ??= startedAt
  const executor = new StepExecutor(host, tx, task, undone)
  const { stepType } = task.definition
  const call = { log: engine.options.log, txId: tx.txId, stepType, timeoutMs: runnable.rules.timeoutMs }
  const run = (): Promise<Outcome> => executor.run(runnable)
  const running = runIsolated(call, isTracing() ? () => runInSpan(tx, task, run) : run)
  const outcome = await (tx.heldResource === undefined ? running : trackResourceRun(tx, tx.heldResource, running))
  logRun(engine, tx.txId, task, outcome, engine.store.clock.now() - startedAt)
  return outcome
}

/** An exception's text and a note may quote a payload, so in production they are logged only at the debug level. */
function logRun({ options }: Engine, txId: string, { definition, phase }: Task, outcome: Outcome, ms: number): void {
  const { stepType } = definition
  const { kind, error, note } = outcome as Outcome & { error?: string; note?: string }
  if (kind === 'error') {
    options.log.warn('A step threw or timed out', {
      txId,
      stepType,
      phase,
      ms,
      ...(options.logsStepErrors && { error }),
    })
  }
  options.log.debug('step', { txId, stepType, phase, outcome: kind, ms, error, note })
}

async function handleMissingStepType(host: ExecutionHost, { definition: { stepType } }: Task): Promise<Outcome> {
  if (!(await host.isOutdatedFor(stepType))) {
    return { kind: 'stuck', note: `The step type "${stepType}" is not registered` }
  }
  return { kind: 'notRun', retryAt: host.engine.store.clock.now() + handoverDelayMs }
}

function getNextOutcome(
  host: ExecutionHost,
  tx: LeasedTransaction,
  task: Task | undefined,
  runnable: Runnable | undefined,
): Outcome | Promise<Outcome> {
  if (!task) return { kind: 'notRun' }
  const { fields, cursor } = tx
  if (fields.has('crashes')) recordCrash(tx, runnable, host.engine.store.clock.now())
  if (fields.has('skipRequest')) return getSkipOutcome(fields.get('skipRequest')!, task, runnable)
  const isNewCancel = fields.has('cancelRequested') && !cursor.ending
  if (isNewCancel || task.nodeGroup !== host.nodeGroup || task.throttle !== fields.get('throttle')) {
    return { kind: 'notRun' }
  }
  if (!runnable) return handleMissingStepType(host, task)
  return getPrecheckOutcome(host, tx, task, runnable) ?? runTask(host, tx, task, runnable)
}

function interpret(
  host: ExecutionHost,
  tx: LeasedTransaction,
  runnable: Runnable | undefined,
  outcome: Outcome,
): Transition {
  const context = {
    plan: tx.plan,
    owner: tx.owner,
    cursor: tx.cursor,
    rules: runnable?.rules,
    stepTypes: host.app.stepTypes,
    fields: tx.fields,
    now: host.engine.store.clock.now(),
    node: host.id,
    nodeGroup: host.nodeGroup,
    mayContinue: !host.isDraining && !host.isQuarantine,
    unusedPermit: tx.resourceRun ? undefined : tx.heldResource,
    wasProbe: tx.resourceRun !== undefined && tx.fields.has('isProbe'),
  }
  return computeTransition(context, outcome)
}

async function commitOutcome(
  host: ExecutionHost,
  tx: LeasedTransaction,
  task: Task | undefined,
  runnable: Runnable | undefined,
  outcome: Outcome,
): Promise<CommitResult> {
  for (;;) {
    let transition: Transition
    try {
      transition = interpret(host, tx, runnable, outcome)
    } catch (error) {
      if (!(error instanceof MissingFieldsError)) throw error
      await tx.loadFields(error.fieldNames)
      if (!tx.fields.has(error.fieldNames[0]!))
        throw new Error(`${tx.txId} lacks ${error.fieldNames[0]}`, { cause: error })
      continue
    }
    const byteCount = tx.measureGrowth(transition)
    // The limit never blocks an undo, an operator's skip, or storing why the transaction stopped.
    const addsState = outcome.kind === 'succeeded' || transition.stateGrowth > 0
    const isLimited = addsState && !transition.cursor.ending && !tx.fields.has('skipRequest')
    if (isLimited && tx.size + byteCount > limits.stateBytes) {
      tx.getPendingChanges().deleted = []
      outcome = createStuckOutcome(task!, createStateLimitError(tx.size + byteCount))
      continue
    }
    const result = await tx.commit(transition, byteCount)
    if (result === 'cancelled') continue
    if (transition.action.type === 'markStuck')
      host.engine.options.log.warn('A transaction is stuck', { txId: tx.txId })
    return result
  }
}

/** Runs a transaction's steps one after another, until it leaves this runner. */
export async function executeTransaction(host: ExecutionHost, tx: LeasedTransaction): Promise<void> {
  for (let result: CommitResult = 'continued'; result === 'continued';) {
    // A child that has finished has no task until it is reopened to be undone.
    const task = tx.cursor.step && getTask(tx.plan, tx.cursor, tx.owner)
    const runnable = task && getRunnable(host.app, tx.plan, task)
    result = await commitOutcome(host, tx, task, runnable, await getNextOutcome(host, tx, task, runnable))
  }
}
