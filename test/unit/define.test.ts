import { build } from 'esbuild'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { requireApp } from '../../shared/definition/check-app.ts'
import { checkInput } from '../../shared/definition/check-input.ts'
import * as define from '../../shared/definition/define.ts'
import { DefinitionError } from '../../shared/model/errors.ts'

// As from JavaScript, where no compiler stops a faulty definition.
const { defineApp, definePipeline, defineStep, defineWebhook } = define as Record<
  keyof typeof define,
  (options: any) => any
>
const createStep = (type: unknown, options = {}) => defineStep({ type, invoke: () => {}, ...options })
const createPipeline = (name: unknown, steps: unknown[], options = {}) => definePipeline({ name, steps, ...options })
const createWebhook = (name: string, options = {}) =>
  defineWebhook({ name, verify: () => true, route: () => {}, ...options })
const a = createStep('a')
const createApp = (options: object) => defineApp({ pipelines: [createPipeline('p', [a])], ...options })
const createAppWithSteps = (...steps: unknown[]) => createApp({ pipelines: [createPipeline('p', steps)] })
const createInlineStep = (child: unknown) => ({ stepType: 'util/child-pipeline', pipeline: child })
const createParallelStep = (child: unknown) => ({
  stepType: 'util/parallel',
  pipeline: child,
  over: 'items',
  onFailure: 'continue',
})
const throttle = { concurrency: 1 }

test('defaults are filled in', () => {
  const { settings, stepTypes, pipelines, nodeGroups } = createApp({})
  expect(settings).toEqual({
    leaseMs: 15_000,
    lingerMs: 20,
    evictAfterMs: 60_000,
    deepSleepAfterMs: 120_000,
    webhookRetriesMs: [5, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400].map((seconds) => seconds * 1000),
    retentionMs: undefined,
    maxUnfinishedPerOwner: 1_000_000,
  })
  expect(stepTypes.get('a')).toMatchObject({
    timeoutMs: 30_000,
    attempts: 20,
    backoff: { initialMs: 1000, maxMs: 300_000 },
    onExhausted: 'stuck',
    irreversible: false,
  })
  expect(pipelines.get('p')).toEqual({
    name: 'p',
    startable: true,
    steps: [{ stepType: 'a' }],
    nodeGroup: 'master',
    clientSwitches: [],
    clientEvents: [],
    messages: [],
    cancellable: false,
  })
  expect(nodeGroups).toEqual(['master'])
  expect(createPipeline('p', [a], { throttle: { rate: 5, by: 'owner' } }).pipeline.throttle).toEqual({
    rate: 5,
    perMs: 1000,
    byOwner: true,
  })
  expect(createStep('b', { backoff: { max: 50 } }).backoff).toEqual({ initialMs: 50, maxMs: 50 })
})

test('steps become plain data, and children listed by value join the app', () => {
  const bank = createPipeline('bank', [createStep('b')], { nodeGroup: 'banking' })
  const { pipelines, stepTypes, nodeGroups } = createApp({
    steps: [createStep('by-data')],
    pipelines: [
      createPipeline('p', [
        { stepType: 'util/delay', min: '1s', description: 'A pause' },
        { stepType: 'util/wait', switch: 'go', timeout: '1m' },
        { stepType: 'util/child-pipeline', field: 'via', map: { bank, again: 'p' }, defaultPipeline: 'bank' },
        createParallelStep(bank),
        { stepType: 'by-data', kind: 'step', since: new Date(0) },
      ]),
    ],
  })
  expect(pipelines.get('p').steps).toStrictEqual([
    { stepType: 'util/delay', min: 1000, max: 1000, forceDeepSleep: false, description: 'A pause' },
    { stepType: 'util/wait', switch: 'go', equals: true, timeout: 60_000 },
    { stepType: 'util/child-pipeline', field: 'via', map: { bank: 'bank', again: 'p' }, defaultPipeline: 'bank' },
    { ...createParallelStep('bank'), concurrency: 100, collect: false },
    { stepType: 'by-data', kind: 'step', since: '1970-01-01T00:00:00.000Z' },
  ])
  expect(pipelines.get('bank').startable).toBe(false)
  expect([...stepTypes.keys()]).toEqual(['by-data', 'b'])
  expect(nodeGroups).toEqual(['master', 'banking'])
})

test('a step may be listed twice, and a throttled pipeline may fan out to another', () => {
  const outer = createPipeline('outer', [a, a, createParallelStep(createPipeline('item', [a], { throttle }))], {
    throttle,
  })
  expect([...createApp({ pipelines: [outer], steps: [a] }).pipelines.keys()]).toEqual(['outer', 'item'])
})

const createNestedPipelines = (depth: number): unknown =>
  createPipeline(`p${depth}`, [depth === 1 ? a : createInlineStep(createNestedPipelines(depth - 1))])

test('pipelines nest 100 deep', () =>
  expect(createApp({ pipelines: [createNestedPipelines(100)] }).pipelines.size).toBe(100))

test.each<[string, () => unknown]>([
  ['Step "x": unknown option "rollBack"', () => createStep('x', { rollBack() {} })],
  ['Step "x", backoff: unknown option "inital"', () => createStep('x', { backoff: { inital: 1 } })],
  ['invoke is required', () => defineStep({ type: 'x' })],
  ['type must be 1 to 128', () => createStep('a b')],
  ['built in', () => createStep('util/delay')],
  ['timeout must be from 1 ms to 10 minutes', () => createStep('x', { timeout: '11m' })],
  ['timeout must be a duration', () => createStep('x', { timeout: '30' })],
  ['attempts must be a whole number', () => createStep('x', { attempts: 0 })],
  ['irreversible must be true or false', () => createStep('x', { irreversible: 'false' })],
  ["onExhausted must be 'stuck' or 'fail'", () => createStep('x', { onExhausted: 'failed' })],
  ['initial must not be longer', () => createStep('x', { backoff: { initial: '2s', max: '1s' } })],
  ['unknown option "cancelable"', () => createPipeline('p', [a], { cancelable: true })],
  ['name must be 1 to 128', () => createPipeline('a:b', [a])],
  ['at least one step', () => createPipeline('p', [])],
  ['the limit is 10000', () => createPipeline('p', Array(10_001).fill(a))],
  ['step 2 must come from defineStep()', () => createPipeline('p', [a, undefined])],
  ['nodeGroup must be 1 to 32', () => createPipeline('p', [a], { nodeGroup: 'a{b}' })],
  ['clientSwitches must be a list', () => createPipeline('p', [a], { clientSwitches: 'otp' })],
  ['Each of clientSwitches', () => createPipeline('p', [a], { clientSwitches: ['o t p'] })],
  ['input must be a Standard Schema', () => createPipeline('p', [a], { input: { amount: z.number() } })],
  ['give concurrency, rate or both', () => createPipeline('p', [a], { throttle: {} })],
  ['per means nothing without rate', () => createPipeline('p', [a], { throttle: { concurrency: 1, per: '1s' } })],
  ['format must be JSON', () => createAppWithSteps({ stepType: 'a', format() {} })],
  [
    'step 1 (util/delay): min (2 ms) must not be longer',
    () => createAppWithSteps({ stepType: 'util/delay', min: 2, max: 1 }),
  ],
  ['at most 10 years', () => createAppWithSteps({ stepType: 'util/delay', min: '11y' })],
  ['unknown option "equal"', () => createAppWithSteps({ stepType: 'util/wait', switch: 'go', equal: 1 })],
  ['null deletes', () => createAppWithSteps({ stepType: 'util/wait', switch: 'go', equals: null })],
  ['either pipeline, or field and map', () => createAppWithSteps({ ...createInlineStep('p'), field: 'via' })],
  ['map is required', () => createAppWithSteps({ stepType: 'util/child-pipeline', field: 'via' })],
  ['onFailure is required', () => createAppWithSteps({ ...createParallelStep('p'), onFailure: undefined })],
  ['unknown step type "util/dealy"', () => createAppWithSteps({ stepType: 'util/dealy' })],
  ['unknown pipeline "nowhere"', () => createAppWithSteps(createParallelStep('nowhere'))],
  [
    'runs itself without end: p > q > p',
    () => createAppWithSteps(createInlineStep(createPipeline('q', [createInlineStep('p')]))),
  ],
  ['the limit is 100', () => createApp({ pipelines: [createNestedPipelines(101)] })],
  ['two different steps have the type "a"', () => createAppWithSteps(a, createStep('a'))],
  ['two different pipelines have the name "p"', () => createApp({ childPipelines: [createPipeline('p', [a])] })],
  ['two different webhooks', () => createApp({ webhooks: [createWebhook('psp'), createWebhook('psp')] })],
  [
    'differ only in letter case',
    () => createApp({ childPipelines: [createPipeline('q', [a], { nodeGroup: 'Master' })] }),
  ],
  ['at least one pipeline', () => defineApp({})],
  ['pipelines[0] must come from definePipeline()', () => createApp({ pipelines: [{ name: 'p', steps: [a] }] })],
  ['settings: unknown option "leese"', () => createApp({ settings: { leese: '1s' } })],
  ['each of webhookRetries', () => createApp({ settings: { webhookRetries: ['1s', undefined] } })],
  ['verify is required', () => createWebhook('psp', { verify: undefined })],
  ['name must be 1 to 32', () => createWebhook('a/b')],
  [
    '"inner" has a throttle and runs inside "outer"',
    () => {
      const middle = createPipeline('middle', [
        { stepType: 'util/child-pipeline', field: 'f', map: { x: createPipeline('inner', [a], { throttle }) } },
      ])
      return createApp({ pipelines: [createPipeline('outer', [createInlineStep(middle)], { throttle })] })
    },
  ],
  [
    'its onComplete would have no effect',
    () => createAppWithSteps(createInlineStep(createPipeline('c', [a], { onComplete: () => {} }))),
  ],
  [
    'its onChange would have no effect',
    () => createAppWithSteps(createInlineStep(createPipeline('c', [a], { onChange: () => {} }))),
  ],
  [
    'its clientSwitches would have no effect',
    () => createAppWithSteps(createInlineStep(createPipeline('c', [a], { clientSwitches: ['otp'] }))),
  ],
  ['app must come from defineApp(), but it is undefined', () => requireApp(undefined, 'app')],
  ['It is a module: use its `default`', () => requireApp({ default: createApp({}) }, 'app')],
])('rejects: %s', (message, defineInvalid) => {
  expect(defineInvalid).toThrow(DefinitionError)
  expect(defineInvalid).toThrow(message)
})

test('an inline child keeps hooks and switches that take effect elsewhere', () => {
  const clientSwitches = ['otp']
  const child = createPipeline('c', [a], { clientSwitches, onComplete: () => {} })
  expect(() => createAppWithSteps(createInlineStep(child), createParallelStep(child))).not.toThrow()
  expect(() => createApp({ pipelines: [createPipeline('p', [createInlineStep(child)]), child] })).not.toThrow()
  const parent = createPipeline('p', [createInlineStep(createPipeline('c', [a], { clientSwitches }))], {
    clientSwitches,
  })
  expect(() => createApp({ pipelines: [parent] })).not.toThrow()
})

test('a second copy of the package, which needs no zod, makes definitions that this one accepts', async () => {
  const bundle = await build({
    entryPoints: ['shared/definition/index.ts'],
    bundle: true,
    write: false,
    format: 'esm',
    metafile: true,
  })
  expect(Object.keys(bundle.metafile.inputs).filter((path) => path.includes('zod'))).toEqual([])
  const copy = await import(`data:text/javascript;base64,${Buffer.from(bundle.outputFiles[0].text).toString('base64')}`)
  const other = copy.definePipeline({ name: 'other', steps: [a, copy.defineStep({ type: 'b', invoke() {} })] })
  expect([...createApp({ pipelines: [other] }).stepTypes.keys()]).toEqual(['a', 'b'])
})

describe('checkInput', () => {
  const input = z.object({ currency: z.string().default('EUR'), items: z.array(z.object({ amount: z.number() })) })

  test("gives the schema's output, or the value if there is no schema", async () => {
    expect(await checkInput({ name: 'p', input }, { items: [] })).toEqual({ currency: 'EUR', items: [] })
    expect(await checkInput({ name: 'p' }, 7)).toBe(7)
  })

  test('names the first few invalid fields', async () => {
    const items = [{ amount: 1 }, ...Array.from({ length: 1000 }, () => ({ amount: '1' }))]
    await expect(checkInput({ name: 'p', input }, { items })).rejects.toMatchObject({
      code: 'invalid_input',
      message: expect.stringMatching(/data\.items\[1\]\.amount: .*and 995 more$/),
    })
  })
})
