import type { StandardSchemaV1 } from '@standard-schema/spec'
import type { NextTimeFinder } from '../model/cron.ts'
import type { Mutex } from '../model/mutex.ts'
import type { Summary, StepData } from '../model/views.ts'
import type { MessageDefinition } from './define-message.ts'
import type { RollbackStep, Step, StepResult } from './step.ts'
import type { UnhandledEvent, UnhandledReason, Webhook } from './webhook.ts'

export type { UnhandledEvent, UnhandledReason }

/** A step type with its defaults filled in and its durations in milliseconds. */
export interface StepType {
  readonly type: string
  invoke(step: Step): StepResult | Promise<StepResult>
  rollback?: ((step: RollbackStep) => unknown) | undefined
  abandon?: ((step: Step) => unknown) | undefined
  readonly irreversible: boolean
  readonly timeoutMs: number
  readonly settleTimeMs: number
  readonly attempts: number
  readonly backoff: { readonly initialMs: number; readonly maxMs: number }
  readonly onExhausted: 'stuck' | 'fail'
  readonly resource?: Resource | undefined
}

export interface Resource {
  readonly name: string
  readonly rate: number | undefined
  readonly perMs: number
  readonly concurrency: number | undefined
  readonly circuitBreaker: { readonly failureThreshold: number; readonly resetTimeoutMs: number } | undefined
}

export interface Schedule {
  readonly name: string
  readonly cron: string
  readonly timeZone: string
  readonly findNextTime: NextTimeFinder
  readonly pipeline: string
  readonly owner: string
  readonly getData: (context: { scheduledTime: number }) => unknown
  readonly overlap: 'queue' | 'skip' | 'allow'
  readonly catchUpWindowMs: number
}

export interface Throttle {
  readonly concurrency?: number | undefined
  readonly rate?: number | undefined
  readonly perMs: number
  readonly byOwner: boolean
}

export interface Pipeline {
  readonly name: string
  /** False for a child pipeline. */
  readonly startable: boolean
  /** Built-in steps have their options checked, their defaults filled in and their durations in milliseconds. */
  readonly steps: readonly StepData[]
  readonly input?: StandardSchemaV1 | undefined
  readonly nodeGroup: string
  readonly clientSwitches: readonly string[]
  readonly clientEvents: readonly string[]
  /** Its `switches` and its `events`. */
  readonly messages: readonly MessageDefinition[]
  readonly mutex?: Mutex | undefined
  readonly cancellable: boolean
  readonly throttle?: Throttle | undefined
  readonly onComplete?: ((summary: Summary) => unknown) | undefined
  readonly onChange?: ((summary: Summary) => unknown) | undefined
}

export interface Settings {
  readonly leaseMs: number
  readonly lingerMs: number
  readonly evictAfterMs: number
  readonly deepSleepAfterMs: number
  readonly webhookRetriesMs: readonly number[]
  readonly retentionMs: number | undefined
  readonly maxUnfinishedPerOwner: number
  /** Undefined for the default, which depends on Redis's memory. */
  readonly maxBytesPerOwner: number | undefined
}

/** The input and the result of each pipeline that a caller can start, by its name. */
export type PipelineTypes = Record<string, { input: unknown; output: unknown }>

/** What `defineApp` returns: checked, and the only form of an app that the engine reads. */
export interface App<Types extends PipelineTypes = PipelineTypes> {
  /** For the compiler only: it is never set. */
  readonly '~types'?: Types
  readonly pipelines: ReadonlyMap<string, Pipeline>
  /** The app's own step types; the built-in ones are not listed. */
  readonly stepTypes: ReadonlyMap<string, StepType>
  readonly webhooks: ReadonlyMap<string, Webhook>
  readonly resources: ReadonlyMap<string, Resource>
  readonly schedules: ReadonlyMap<string, Schedule>
  /** Always includes `master`. */
  readonly nodeGroups: readonly string[]
  readonly settings: Settings
}
