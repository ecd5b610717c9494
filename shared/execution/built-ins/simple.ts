import type { ChildPipelineData, DelayData, LoopData, WaitData } from '../../definition/built-ins.ts'
import type { Outcome } from '../../interpreter/outcome.ts'
import { toCanonicalJson, toJson } from '../../model/json.ts'
import { formatValue } from '../../model/format-value.ts'
import type { Runnable } from '../runnable.ts'
import type { RunControl } from '../run-control.ts'
import type { StepContext } from '../step-context.ts'

export const builtInRules: Runnable['rules'] = {
  irreversible: false,
  attempts: 20,
  backoff: { initialMs: 1000, maxMs: 300_000 },
  onExhausted: 'stuck',
  timeoutMs: 30_000,
  settleTimeMs: 0,
}

/** A field of a step's input. Only its own fields count, so that "constructor" is no route. */
export function getOwnField(input: unknown, name: string): unknown {
  const object = Object(input) as Record<string, unknown>
  return Object.hasOwn(object, name) ? object[name] : undefined
}

/** The JSON of `input` without `omittedKey`, and with `added`, whose values are JSON already. */
export function joinMembers(input: object, added: readonly [string, string][], omittedKey?: string): string {
  const kept = Object.entries(input).filter(([key]) => key !== omittedKey && !added.some(([name]) => name === key))
  const members = [...kept.map(([key, value]) => [key, toJson(value)]), ...added]
  return `{${members.map(([key, text]) => `${toJson(key)}:${text}`).join(',')}}`
}

function runDelay(step: StepContext): Outcome {
  const { min, max, forceDeepSleep } = step.definition as DelayData
  const after = min + Math.round(Math.random() * (max - min))
  if (step.retryCounter > 0 || after === 0) return { kind: 'succeeded' }
  return { kind: 'retry', sleep: { after, deep: forceDeepSleep } }
}

async function runWait(step: StepContext, { tx }: RunControl): Promise<Outcome> {
  const { switch: name, equals, timeout } = step.definition as WaitData
  const value: unknown = await step.getSwitch(name)
  if (value !== undefined) {
    if (toCanonicalJson(value) === toCanonicalJson(equals)) return { kind: 'succeeded' }
    return { kind: 'failed', note: `The switch "${name}" did not get the expected value` }
  }
  const at = timeout === undefined ? undefined : tx.cursor.step!.startedAt! + timeout
  if (at !== undefined && step.now >= at) return { kind: 'failed', note: `Timed out waiting for the switch "${name}"` }
  return { kind: 'retry', sleep: { at, wakeSwitch: name } }
}

function enterChildPipeline(step: StepContext): Outcome {
  const { pipeline, field, map, defaultPipeline } = step.definition as ChildPipelineData
  if (pipeline) return { kind: 'entered', pipeline }
  const value = getOwnField(step.input, field!)
  const isKey = ['string', 'number', 'boolean', 'bigint'].includes(typeof value)
  const routed = ((isKey ? getOwnField(map, String(value)) : undefined) as string | undefined) ?? defaultPipeline
  return routed
    ? { kind: 'entered', pipeline: routed }
    : { kind: 'failed', note: `No pipeline for ${field} ${formatValue(value)}` }
}

/** It runs before the first iteration and after each. Its last run passes the last iteration's output on. */
function runLoop(step: StepContext, { tx }: RunControl): Outcome {
  const { pipeline, while: field, maxIterations } = step.definition as LoopData
  const { iterationCount = 0 } = tx.cursor.frames.at(-1)!
  const value = iterationCount === 0 || (getOwnField(step.input, field) ?? false)
  if (typeof value !== 'boolean') {
    return {
      kind: 'stuck',
      note: `The loop over "${pipeline}" needs true or false in "${field}", not ${formatValue(value)}`,
    }
  }
  if (!value) return { kind: 'succeeded' }
  if (iterationCount < maxIterations) return { kind: 'entered', pipeline }
  return { kind: 'stuck', note: `The loop over "${pipeline}" would pass its maxIterations of ${maxIterations}` }
}

export const simpleBuiltIns = new Map<string, Runnable>([
  ['util/delay', { rules: builtInRules, run: runDelay }],
  ['util/wait', { rules: builtInRules, run: runWait }],
  ['util/child-pipeline', { rules: builtInRules, run: enterChildPipeline }],
  ['util/loop', { rules: builtInRules, run: runLoop }],
])
