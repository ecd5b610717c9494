export type { Duration } from '../model/duration.ts'
export type { App, PipelineTypes } from './app.ts'
export * from './define.ts'
export type { StepOutput, Stored } from './flow.ts'
export type { InputOf, OutputOf, PipelineName } from './infer.ts'
export type {
  BranchesStep,
  BuiltInStep,
  ChildPipelineStep,
  DelayStep,
  ListedStep,
  LoopStep,
  ParallelStep,
  WaitStep,
} from './listed-steps.ts'
export type { SettingsOptions } from './settings.ts'
export type {
  Ended,
  OnceCall,
  ReceivedEvent,
  Retry,
  RetryOptions,
  RollbackStep,
  Step,
  StepResult,
  Stuck,
  Succeeded,
  WokeBy,
} from './step.ts'
export type { StepData } from '../model/views.ts'
export type {
  RawWebhookRequest,
  Reply,
  RoutedEvent,
  RoutedStart,
  UnhandledEvent,
  UnhandledReason,
  Verifier,
  Webhook,
  WebhookOptions,
  WebhookRequest,
} from './webhook.ts'
