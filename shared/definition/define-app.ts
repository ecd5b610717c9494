import { formatValue } from '../model/format-value.ts'
import type { App, Pipeline } from './app.ts'
import { checkApp } from './check-app.ts'
import type { PipelineDefinition } from './define-pipeline.ts'
import type { ScheduleDefinition } from './define-schedule.ts'
import type { StepDefinition } from './define-step.ts'
import { Options } from './options.ts'
import { readSettings, type SettingsOptions } from './settings.ts'
import type { Webhook } from './webhook.ts'

export interface AppOptions<Pipelines extends readonly PipelineDefinition[]> {
  /** The pipelines that a caller can start. */
  pipelines: Pipelines
  /** Pipelines that only other pipelines run, and that they refer to by name. */
  childPipelines?: readonly PipelineDefinition[] | undefined
  /** Step types that only data names, or that no pipeline lists any longer but running transactions still need. */
  steps?: readonly StepDefinition[] | undefined
  webhooks?: readonly Webhook[] | undefined
  schedules?: readonly ScheduleDefinition[] | undefined
  settings?: SettingsOptions | undefined
}

type PipelineTypeMap<Pipelines extends PipelineDefinition> = { [P in Pipelines as P['name']]: NonNullable<P['~types']> }

export function defineApp<const Pipelines extends readonly PipelineDefinition[]>(
  definition: AppOptions<Pipelines>,
): App<PipelineTypeMap<Pipelines[number]>> {
  const options = new Options('The app', definition, [
    'pipelines',
    'childPipelines',
    'steps',
    'webhooks',
    'schedules',
    'settings',
  ])
  const startable = new Set(options.readDefinitions<PipelineDefinition>('pipelines', 'pipeline'))
  if (startable.size === 0) options.throwError('pipelines must list at least one pipeline')

  const allPipelines = new Set([
    ...startable,
    ...options.readDefinitions<PipelineDefinition>('childPipelines', 'pipeline'),
  ])
  const steps = new Set(options.readDefinitions<StepDefinition>('steps', 'step'))
  for (const { childDefinitions, stepDefinitions } of allPipelines) {
    for (const child of childDefinitions) allPipelines.add(child)
    for (const step of stepDefinitions) steps.add(step)
  }
  const pipelines = Array.from(allPipelines, (each): Pipeline => ({ ...each.pipeline, startable: startable.has(each) }))
  const webhooks = new Set(options.readDefinitions<Webhook>('webhooks', 'webhook'))
  const schedules = new Set(options.readDefinitions<ScheduleDefinition>('schedules', 'schedule'))
  const resources = new Set([...steps].flatMap((step) => step.resource ?? []))

  const app = {
    pipelines: indexBy(options, pipelines, 'name', 'pipelines'),
    stepTypes: indexBy(options, steps, 'type', 'steps'),
    webhooks: indexBy(options, webhooks, 'name', 'webhooks'),
    resources: indexBy(options, resources, 'name', 'resources'),
    schedules: indexBy(options, schedules, 'name', 'schedules'),
    nodeGroups: [...new Set(['master', ...pipelines.map((pipeline) => pipeline.nodeGroup)])],
    settings: readSettings(options),
  }
  checkApp(app)
  return app
}

function indexBy<Key extends string, Item extends Record<Key, string>>(
  options: Options,
  items: Iterable<Item>,
  key: Key,
  label: string,
): Map<string, Item> {
  const index = new Map<string, Item>()
  for (const item of items) {
    if (index.has(item[key])) options.throwError(`two different ${label} have the ${key} ${formatValue(item[key])}`)
    index.set(item[key], item)
  }
  return index
}
