export { type AppOptions, defineApp } from './define-app.ts'
export {
  definePipeline,
  type PipelineDefinition,
  type PipelineOptions,
  type ThrottleOptions,
} from './define-pipeline.ts'
export { defineStep, type StepDefinition, type StepOptions } from './define-step.ts'
export { defineWebhook } from './webhook.ts'
export { defineEvent, defineSwitch, type EventDefinition, type SwitchDefinition } from './define-message.ts'
export { defineResource, type ResourceDefinition, type ResourceOptions } from './define-resource.ts'
export { defineSchedule, type ScheduleDefinition, type ScheduleOptions } from './define-schedule.ts'
