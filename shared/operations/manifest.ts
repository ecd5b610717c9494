import type { StandardJSONSchemaV1 } from '@standard-schema/spec'
import type { App, Pipeline } from '../definition/app.ts'
import { listMessageDefinitions } from '../definition/check-app.ts'
import type { MessageDefinition } from '../definition/define-message.ts'
import { encodePlan, planPipeline } from '../interpreter/plan.ts'
import { computeDigest } from '../model/ids.ts'
import { type Manifest, readInfo } from '../redis/scripts/admin.ts'
import type { Engine } from './engine.ts'

const defaultShareOfMemory = 0.25
const defaultMaxBytesPerOwner = 2 ** 30

/** A quarter of Redis's memory, or 1 GiB if Redis has no limit or does not report it. */
async function readDefaultMaxBytes({ store }: Engine): Promise<number> {
  const limits = (await readInfo(store, 'memory')).map(({ maxmemory }) => Number(maxmemory ?? 0))
  // A primary without a shard holds no transaction.
  const totalBytes = Math.min(...limits) * Math.min(limits.length, store.shards)
  return totalBytes > 0 ? totalBytes * defaultShareOfMemory : defaultMaxBytesPerOwner
}

/** What an owner's key may do to the pipeline's transactions, as lua/includes/transaction.lua searches it. */
function encodeRights({ cancellable, clientSwitches, clientEvents }: Pipeline): string {
  const rights = [...clientSwitches.map((name) => `switch:${name}`), ...clientEvents.map((name) => `event:${name}`)]
  return ` ${[...(cancellable ? ['cancel'] : []), ...rights].join(' ')} `
}

/** For a caller without the app. It is empty if the schema's library cannot express it as JSON Schema. */
function encodeJsonSchema({ schema }: MessageDefinition): string {
  const { jsonSchema } = schema['~standard'] as Partial<StandardJSONSchemaV1.Props>
  try {
    return jsonSchema ? JSON.stringify(jsonSchema.input({ target: 'draft-2020-12' })) : ''
  } catch {
    return ''
  }
}

/** An app as the scripts read it. Each limit of an owner is split evenly over the shards. */
export async function buildManifest(engine: Engine, app: App, release: string): Promise<Manifest> {
  const { evictAfterMs, deepSleepAfterMs, webhookRetriesMs, retentionMs, maxUnfinishedPerOwner } = app.settings
  const { shards } = engine.store
  const maxUnfinished = Math.ceil(maxUnfinishedPerOwner / shards)
  const maxBytes = Math.ceil((app.settings.maxBytesPerOwner ?? (await readDefaultMaxBytes(engine))) / shards)
  const pipelines = [...app.pipelines.values()]
  const plans = new Map<string, string>()
  const settings = new Map<string, string | number>([
    ['release', release],
    ['nodeGroups', ` ${app.nodeGroups.join(' ')} `],
    ['stepTypes', [...app.stepTypes.keys()].join(' ')],
    ['pipelines', JSON.stringify(pipelines.map(({ name, nodeGroup, startable }) => ({ name, nodeGroup, startable })))],
    ['resources', [...app.resources.keys()].join(' ')],
    ['scheduleNames', [...app.schedules.keys()].join(' ')],
    ['maxRunners', engine.options.maxRunners],
    ['maxBytesPerOwner', maxBytes],
    ['evictAfter', evictAfterMs],
    ['deepSleepAfter', deepSleepAfterMs],
    ['archiveWithin', Math.min(evictAfterMs, deepSleepAfterMs)],
    ['webhookRetries', JSON.stringify(webhookRetriesMs)],
  ])
  if (retentionMs !== undefined) settings.set('retention', retentionMs)
  for (const [name, resource] of app.resources) settings.set(`resource:${name}`, JSON.stringify(resource))
  for (const pipeline of pipelines) {
    const { name } = pipeline
    settings.set(`rights:${name}`, encodeRights(pipeline))
    if (pipeline.throttle) settings.set(`throttle:${name}`, JSON.stringify(pipeline.throttle))
    for (const message of listMessageDefinitions(app, name)) {
      settings.set('hasSchemas', 1).set(`schema:${name} ${message.kind}:${message.name}`, encodeJsonSchema(message))
    }
    if (!pipeline.startable) continue
    const text = encodePlan(app, name)
    const plan = computeDigest(text).slice(0, 20)
    const { nodeGroup, throttle, mutex, hooks } = planPipeline(pipeline)
    plans.set(plan, text)
    settings.set(
      `pipeline:${name}`,
      JSON.stringify({ name, plan, nodeGroup, throttle, mutex, hooks, maxUnfinished, maxBytes }),
    )
  }
  return { settings, plans }
}
