import { DefinitionError } from '../model/errors.ts'
import { limits } from '../model/limits.ts'
import { formatValue } from '../model/format-value.ts'
import type { App, Pipeline } from './app.ts'
import {
  builtInTypes,
  getChildPipelines,
  getChildTransactionPipelines,
  getInlinePipelines,
  isBuiltIn,
} from './built-ins.ts'
import type { MessageDefinition } from './define-message.ts'

/** Validates the constraints that span several definitions. */
export function checkApp(app: App): void {
  for (const pipeline of app.pipelines.values()) checkNames(app, pipeline)
  checkDistinct('node groups', app.nodeGroups)
  checkDistinct('webhooks', [...app.webhooks.keys()])
  const depths = new Map<string, number>()
  for (const pipeline of app.pipelines.values()) {
    computeStaticDepth(app, [pipeline.name], depths)
    checkInlinePermits(app, pipeline)
    checkMessages(app, pipeline)
  }
  checkSchedules(app)
  checkInlineChildren([...app.pipelines.values()])
}

/** From JavaScript, or through a CommonJS import that wraps the default export, anything can arrive as an app. */
export function requireApp(value: unknown, label: string): App {
  if ((value as Partial<App> | undefined)?.pipelines instanceof Map) return value as App
  const hint = Object(value).default?.pipelines ? '. It is a module: use its `default`' : ''
  throw new DefinitionError(`${label} must come from defineApp(), but it is ${formatValue(value)}${hint}`)
}

/** The pipelines that may run inside a transaction of `root`, other than as that root. */
function listInlineDescendants(app: App, root: Pipeline): Set<Pipeline> {
  const getChildren = ({ steps }: Pipeline): Pipeline[] =>
    steps.flatMap(getInlinePipelines).map((name) => app.pipelines.get(name)!)
  const descendants = new Set(getChildren(root))
  for (const pipeline of descendants) for (const child of getChildren(pipeline)) descendants.add(child)
  return descendants
}

/** The switches and events that are validated for a transaction of the pipeline `name`. */
export function listMessageDefinitions(app: App, name: string): MessageDefinition[] {
  const root = app.pipelines.get(name)
  return root ? [...new Set([root, ...listInlineDescendants(app, root)].flatMap(({ messages }) => messages))] : []
}

function checkMessages(app: App, { name }: Pipeline): void {
  const labels = listMessageDefinitions(app, name).map((each) => `${each.kind} "${each.name}"`)
  const duplicate = labels.find((label, index) => labels.indexOf(label) < index)
  if (duplicate) throw new DefinitionError(`Pipeline "${name}" has two different definitions of the ${duplicate}`)
}

function checkSchedules({ schedules, pipelines }: App): void {
  for (const { name, pipeline } of schedules.values()) {
    if (pipelines.get(pipeline)?.startable) continue
    throw new DefinitionError(`Schedule "${name}": add its pipeline "${pipeline}" to the pipelines of defineApp()`)
  }
}

/** Hooks and permissions belong to a transaction, so on a pipeline that never has one of its own they would do nothing. */
function checkInlineChildren(pipelines: readonly Pipeline[]): void {
  const steps = pipelines.flatMap((pipeline) => pipeline.steps)
  const inline = new Set(steps.flatMap(getInlinePipelines))
  const childTransactions = new Set(steps.flatMap(getChildTransactionPipelines))
  const isInlineOnly = ({ name, startable }: Pipeline): boolean =>
    inline.has(name) && !startable && !childTransactions.has(name)
  const others = pipelines.filter((pipeline) => !isInlineOnly(pipeline))
  for (const pipeline of pipelines.filter(isInlineOnly)) {
    const { name, onComplete, onChange } = pipeline
    const ungranted = (['clientSwitches', 'clientEvents'] as const).find((key) =>
      pipeline[key].some((each) => !others.some((other) => other[key].includes(each))),
    )
    const ignored = (onComplete && 'onComplete') ?? (onChange && 'onChange') ?? ungranted
    if (ignored) {
      throw new DefinitionError(
        `Pipeline "${name}" only runs inside another's transaction, so its ${ignored} would have no effect. ` +
          'Put it on the pipeline that is started',
      )
    }
  }
}

function checkNames(app: App, pipeline: Pipeline): void {
  pipeline.steps.forEach((step, index) => {
    const location = `Pipeline "${pipeline.name}", step ${index + 1}`
    if (!isBuiltIn(step.stepType) && !app.stepTypes.has(step.stepType)) {
      throw new DefinitionError(
        `${location}: unknown step type "${step.stepType}". ` +
          `Add it to the steps of defineApp(), or use a built-in one: ${builtInTypes.join(', ')}`,
      )
    }
    const missing = getChildPipelines(step).find((name) => !app.pipelines.has(name))
    if (missing !== undefined) {
      throw new DefinitionError(
        `${location}: unknown pipeline "${missing}". Add it to the childPipelines of defineApp()`,
      )
    }
  })
}

/** Each gets a bundle named after it, and some file systems ignore case. */
function checkDistinct(label: string, names: readonly string[]): void {
  const seen = new Map<string, string>()
  for (const name of names) {
    const duplicate = seen.get(name.toLowerCase())
    if (duplicate) throw new DefinitionError(`The ${label} "${duplicate}" and "${name}" differ only in letter case`)
    seen.set(name.toLowerCase(), name)
  }
}

/** How deep the last pipeline of `path` nests whatever its input is. A loop through a `map` can end, so it is allowed. */
function computeStaticDepth(app: App, path: readonly string[], depths: Map<string, number>): number {
  const name = path.at(-1) as string
  if (path.indexOf(name) < path.length - 1) {
    throw new DefinitionError(
      `Pipeline "${name}" runs itself without end: ${path.slice(path.indexOf(name)).join(' > ')}`,
    )
  }
  let depth = depths.get(name) ?? 1
  if (!depths.has(name) && path.length <= limits.pipelineDepth) {
    for (const { stepType, pipeline } of app.pipelines.get(name)?.steps ?? []) {
      if ((stepType !== 'util/child-pipeline' && stepType !== 'util/loop') || typeof pipeline !== 'string') continue
      depth = Math.max(depth, 1 + computeStaticDepth(app, [...path, pipeline], depths))
    }
    depths.set(name, depth)
  }
  if (path.length - 1 + depth > limits.pipelineDepth) {
    throw new DefinitionError(`Pipeline "${path[0]}" nests pipelines too deep; the limit is ${limits.pipelineDepth}`)
  }
  return depth
}

/**
 * A transaction holds one throttle at a time: two that each held one and waited for the other would never end. A mutex is
 * acquired at a transaction's start, so inside another transaction it would protect nothing.
 */
function checkInlinePermits(app: App, outer: Pipeline): void {
  for (const child of listInlineDescendants(app, outer)) {
    if (child.throttle && outer.throttle) {
      throw new DefinitionError(
        `Pipeline "${child.name}" has a throttle and runs inside "${outer.name}", which has one too. ` +
          'Keep one of the two, or run the child through util/parallel',
      )
    }
    if (child.mutex && child !== outer) {
      throw new DefinitionError(
        `Pipeline "${child.name}" has a mutex, which needs a transaction of its own, and runs inside "${outer.name}". ` +
          'Run it through util/branches or util/parallel',
      )
    }
  }
}
