import { formatBytes } from '../model/json.ts'
import { limits } from '../model/limits.ts'
import { computeRetryDelay } from '../model/retry-delay.ts'
import type { FinalStatus } from '../model/views.ts'
import { type Cursor, type Ending, getTask, openStep, type Undoable } from './cursor.ts'
import { Draft, type TransitionContext } from './draft.ts'
import { encodeCursor } from './encoding.ts'
import type { NextAction, Outcome, Sleep } from './outcome.ts'
import { findNextUndoable } from './undo.ts'

export interface Transition {
  cursor: Cursor
  action: NextAction
  set: Map<string, string>
  deleted: string[]
  /** How much the field `stepState` grows. */
  stateGrowth: number
  /** The resource whose permit the next run needs. */
  resource: string | undefined
  /** The run's result is stored, so the events that it received are consumed. */
  consumesEvents: boolean
}

/**
 * Decides what an outcome means. It changes nothing, so it can be computed again when a cancel is stored first, or
 * after it has thrown MissingFieldsError.
 */
export function computeTransition(context: TransitionContext, outcome: Outcome): Transition {
  return new Interpreter(context).apply(outcome)
}

class Interpreter {
  readonly #context: TransitionContext
  readonly #draft: Draft
  readonly #cursor: Cursor

  constructor(context: TransitionContext) {
    this.#context = context
    this.#draft = new Draft(context)
    this.#cursor = this.#draft.cursor
  }

  apply(outcome: Outcome): Transition {
    const draft = this.#draft
    const cursor = this.#cursor
    if (outcome.kind !== 'beginning' && outcome.kind !== 'notRun') {
      draft.deleteField('crashes')
      draft.deleteField('crashCause')
      draft.step.seenCrashes = undefined
    }
    if (cursor.settlesAt !== undefined && cursor.settlesAt <= this.#context.now) cursor.settlesAt = undefined
    draft.deleteField('skipRequest')
    const isNewCancel = this.#context.fields.has('cancelRequested') && !cursor.ending
    const action = isNewCancel ? this.#cancel(outcome) : this.#applyOutcome(outcome)
    const set = draft.set.set('stateJSON', encodeCursor(cursor))
    const { kind } = outcome
    const isResult =
      kind === 'succeeded' || kind === 'failed' || kind === 'aborted' || (kind === 'retry' && !isNewCancel)
    return {
      cursor,
      action,
      set,
      deleted: draft.deleted.filter((name) => !set.has(name)),
      stateGrowth: draft.stateGrowth,
      resource: action.type === 'finish' ? undefined : this.#getResource(),
      consumesEvents: isResult && action.type !== 'markStuck',
    }
  }

  #getResource(): string | undefined {
    const { plan, stepTypes } = this.#context
    const { ending, undo, frames, unchecked } = this.#cursor
    const { pipeline, index } = ending ? undo! : frames.at(-1)!
    return unchecked ? undefined : stepTypes.get(plan.get(pipeline)!.steps[index]!.stepType)?.resource?.name
  }

  #applyOutcome(outcome: Outcome): NextAction {
    const isUndoing = this.#cursor.ending !== undefined
    switch (outcome.kind) {
      case 'succeeded':
        if (isUndoing) return this.#completeUndo(outcome.note)
        if (outcome.isReversible !== undefined) this.#setReversibility(outcome.isReversible)
        return this.#succeed(outcome.output, outcome.note)
      case 'failed':
        if (isUndoing) return this.#markStuck(outcome.note)
        return this.#fail(outcome.note, outcome.output, outcome.wasInterrupted === true)
      case 'aborted':
        return this.#abort(outcome.note, outcome.output)
      case 'stuck':
        return this.#markStuck(outcome.note)
      case 'retry':
        if (outcome.state !== undefined) this.#draft.setStepState(outcome.state)
        return this.#retry(outcome.sleep)
      case 'error':
        return this.#handleError(outcome.error)
      case 'exhausted':
        return this.#exhaustAttempts()
      case 'entered':
        return this.#enterPipeline(outcome.pipeline)
      case 'checked':
        return this.#acceptInput(outcome.output)
      case 'beginning':
        this.#setReversibility(false)
        return { type: 'continue' }
      case 'notRun':
        if (outcome.retryAt) return { type: 'sleep', isRetry: false, at: outcome.retryAt }
        return this.#proceed(false, outcome.pause)
    }
  }

  #setReversibility(isReversible: boolean): void {
    if (this.#cursor.irreversible === 'done') return
    this.#cursor.irreversible = isReversible ? undefined : 'begun'
    if (isReversible) this.#draft.deleteField('noCancel')
    else this.#draft.set.set('noCancel', 'irreversible')
  }

  /** A cancel that was accepted always ends `cancelled`, whatever the outcome of the step that it interrupted. */
  #cancel(outcome: Outcome): NextAction {
    const draft = this.#draft
    if (outcome.kind === 'succeeded') {
      this.#closeSucceeded(draft.storeOutput(outcome.output), outcome.note)
    } else if (outcome.kind === 'failed' || outcome.kind === 'aborted') {
      const wasInterrupted = outcome.kind === 'failed' && outcome.wasInterrupted
      draft.closeStep(
        { status: outcome.kind, note: outcome.note },
        wasInterrupted ? this.#getAbandonPhase() : undefined,
      )
    } else if (this.#cursor.step?.startedAt) {
      if (outcome.kind === 'error') this.#recordError(outcome.error)
      draft.closeStep({ status: 'cancelled' }, this.#getAbandonPhase())
    }
    return this.#beginUndo({ status: 'cancelled', note: 'Cancelled' })
  }

  /**
   * An interrupted step is abandoned if it may have had an effect. If it has a rollback and no abandon, or its type is
   * not registered, that abandon cannot run and makes the transaction stuck.
   */
  #getAbandonPhase(): 'abandon' | undefined {
    const { rules } = this.#context
    return !this.#cursor.unchecked && (!rules || rules.abandon || rules.rollback) ? 'abandon' : undefined
  }

  #closeSucceeded(output: string | undefined, note: string | undefined): void {
    const cursor = this.#cursor
    this.#draft.closeStep({ output, note }, this.#context.rules?.rollback ? 'rollback' : undefined)
    cursor.input = output ?? cursor.input
    cursor.note = note ?? cursor.note
    cursor.settlesAt = undefined
    if (cursor.irreversible) cursor.irreversible = 'done'
  }

  #closeWithResult(status: FinalStatus, note: string, output: string | undefined, undoPhase?: 'abandon'): void {
    if (output !== undefined) this.#draft.set.set('txOutput', output)
    this.#draft.closeStep({ status, note, output: output === undefined ? undefined : 'txOutput' }, undoPhase)
  }

  #proceed(mayContinue = this.#context.mayContinue, pause?: string): NextAction {
    const { plan, owner, fields, unusedPermit, cursor: previous } = this.#context
    const { ending, frames, step } = this.#cursor
    const { nodeGroup, throttle } = getTask(plan, this.#cursor, owner)
    const isHere = nodeGroup === this.#context.nodeGroup && throttle === fields.get('throttle')
    const resource = this.#getResource()
    if (mayContinue && isHere && (resource === undefined || resource === unusedPermit)) return { type: 'continue' }
    const isStart = pause ? frames.at(-1)!.index === 0 && !step!.startedAt : frames.length > previous.frames.length
    return { type: 'enqueue', nodeGroup, throttle, isStart: isStart && !ending, pause }
  }

  /** Whether the current step of the frame at `level` is a loop that is running an iteration. */
  #isInLoop(level: number): boolean {
    const { frames } = this.#cursor
    const { pipeline, index } = frames[level]!
    return level < frames.length - 1 && this.#context.plan.get(pipeline)!.steps[index]!.stepType === 'util/loop'
  }

  #succeed(output: string | undefined, note: string | undefined): NextAction {
    const draft = this.#draft
    const cursor = this.#cursor
    const { plan, fields } = this.#context
    const isLast = cursor.frames.every(
      ({ pipeline, index }, level) => index === plan.get(pipeline)!.steps.length - 1 && !this.#isInLoop(level),
    )
    if (isLast) {
      const result = output ?? draft.requireField(cursor.input)
      const byteCount = Buffer.byteLength(result)
      if (byteCount > limits.resultBytes) {
        return this.#markStuck(`The result is ${byteCount} bytes; the limit is ${formatBytes(limits.resultBytes)}`)
      }
      draft.set.set('txOutput', result)
    }
    // A child that is reopened loses `txOutput`, and its rollback still needs the step's output.
    const isStoredOnce = isLast && output !== undefined && !fields.has('parent')
    this.#closeSucceeded(isStoredOnce ? 'txOutput' : draft.storeOutput(output), note)

    for (let frame = cursor.frames.at(-1)!; ;) {
      frame.iterationCount = undefined
      if (++frame.index < plan.get(frame.pipeline)!.steps.length) break
      if (cursor.frames.length === 1) return this.#finish({ status: 'success', note: cursor.note })
      const endsIteration = this.#isInLoop(cursor.frames.length - 2)
      draft.closeFrame({ output: cursor.input })
      frame = cursor.frames.at(-1)!
      if (!endsIteration) continue
      // The loop's step runs again, and decides whether there is another iteration.
      frame.iterationCount = (frame.iterationCount ?? 0) + 1
      break
    }
    draft.openNextStep()
    return this.#proceed()
  }

  #fail(note: string, output: string | undefined, wasInterrupted: boolean): NextAction {
    if (this.#cursor.irreversible === 'done') {
      return this.#markStuck(`A step failed after an irreversible step, so nothing was rolled back: ${note}`)
    }
    this.#closeWithResult('failed', note, output, wasInterrupted ? this.#getAbandonPhase() : undefined)
    this.#draft.set.set('noCancel', 'failing')
    return this.#beginUndo({ status: 'failed', note })
  }

  #abort(note: string, output: string | undefined): NextAction {
    this.#closeWithResult('aborted', note, output)
    while (this.#cursor.frames.length > 1) this.#draft.closeFrame({ status: 'aborted' })
    return this.#finish({ status: 'aborted', note })
  }

  #beginUndo(ending: Ending): NextAction {
    const cursor = this.#cursor
    while (cursor.frames.length > 1) this.#draft.closeFrame({ status: ending.status })
    // A step that never started leaves no entry, so its number is free again.
    if (cursor.step) cursor.entryCount--
    Object.assign(cursor, { ending, step: undefined, unchecked: undefined })
    return this.#undoNext(cursor.entryCount, cursor.undo)
  }

  #completeUndo(note: string | undefined): NextAction {
    const { entry, phase, index, parent, stack } = this.#cursor.undo!
    const undone = this.#draft.readEntry(entry)
    this.#draft.closeStep({ parent, index, phase, undoes: entry, input: undone.input, note })
    this.#cursor.settlesAt = undefined
    return this.#undoNext(entry, stack ? stack.top : undone.previous)
  }

  #undoNext(beforeEntry: number, top: Undoable | undefined): NextAction {
    const { plan, owner, stepTypes } = this.#context
    const cursor = this.#cursor
    const search = {
      plan,
      owner,
      rootPipeline: cursor.frames[0]!.pipeline,
      readEntry: (entry: number) => this.#draft.readEntry(entry),
      hasRollback: (stepType: string) => stepTypes.get(stepType)?.rollback !== undefined,
    }
    cursor.undo = findNextUndoable(search, beforeEntry, top)
    if (!cursor.undo) return this.#finish(cursor.ending!)
    this.#draft.openNextStep()
    return this.#proceed()
  }

  #finish({ status, note }: Ending): NextAction {
    if (note !== undefined) this.#draft.set.set('completionNote', JSON.stringify(note))
    this.#draft.deleteStepFields()
    return { type: 'finish', status }
  }

  #markStuck(note: string): NextAction {
    this.#draft.set.set('completionNote', JSON.stringify(note))
    return { type: 'markStuck' }
  }

  #recordSleep(wokeBy: 'timer' | 'error'): void {
    const { set, step } = this.#draft
    set
      .set('wokeBy', wokeBy)
      .set('retry_wakeNodeGroup', this.#context.nodeGroup)
      .set('retry_wakeF2i', String(step.entry))
  }

  #retry(sleep: Sleep): NextAction {
    const draft = this.#draft
    this.#recordSleep('timer')
    draft.deleteField('attempts')
    draft.set.set('retry_counter', String(draft.getNumber('retry_counter') + 1))
    if (!this.#context.fields.has('retry_sleepingSince'))
      draft.set.set('retry_sleepingSince', String(this.#context.now))
    return { type: 'sleep', isRetry: true, ...sleep }
  }

  #recordError(error: string): void {
    const { step } = this.#draft
    step.error = error
    step.failures = (step.failures ?? 0) + 1
  }

  #handleError(error: string): NextAction {
    const { rules, now } = this.#context
    const attemptCount = this.#draft.getNumber('attempts') + 1
    this.#recordError(error)
    // It joins the end of the resource's queue, so the next probe is another transaction.
    if (this.#context.wasProbe) {
      this.#draft.set.set('wokeBy', 'error')
      return this.#proceed(false)
    }
    if (attemptCount >= rules!.attempts) {
      const action = this.#exhaustAttempts()
      if (action.type === 'markStuck') this.#draft.set.set('attempts', String(attemptCount))
      return action
    }
    this.#draft.set.set('attempts', String(attemptCount))
    this.#recordSleep('error')
    const after = Math.max(computeRetryDelay(rules!.backoff, attemptCount), (this.#cursor.settlesAt ?? now) - now)
    return { type: 'sleep', isRetry: false, after }
  }

  #exhaustAttempts(): NextAction {
    const { plan, owner, rules } = this.#context
    const { phase, definition } = getTask(plan, this.#cursor, owner)
    const label = { check: 'input check before', invoke: 'step', rollback: 'rollback of', abandon: 'abandon of' }[phase]
    const note = `The ${label} "${definition.stepType}" used all ${rules!.attempts} of its attempts`
    return phase === 'invoke' && rules!.onExhausted === 'fail'
      ? this.#fail(note, undefined, true)
      : this.#markStuck(note)
  }

  #enterPipeline(pipeline: string): NextAction {
    const cursor = this.#cursor
    if (cursor.frames.length > limits.pipelineDepth) {
      return this.#markStuck(`Entering "${pipeline}" would pass the limit of ${limits.pipelineDepth} nested pipelines`)
    }
    const { entry, enteredAt } = this.#draft.step
    cursor.frames.push({ entry, pipeline, index: 0, input: cursor.input, enteredAt })
    cursor.unchecked = this.#context.plan.get(pipeline)!.checksInput
    this.#draft.openNextStep()
    return this.#proceed()
  }

  #acceptInput(output: string | undefined): NextAction {
    const cursor = this.#cursor
    const { entry, enteredAt, onceFrom } = this.#draft.step
    if (output !== undefined) {
      cursor.input = `output:checked${entry}`
      this.#draft.set.set(cursor.input, output)
    }
    cursor.unchecked = undefined
    cursor.step = openStep(entry, enteredAt, onceFrom)
    this.#draft.deleteStepFields()
    return this.#proceed()
  }
}
