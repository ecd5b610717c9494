// Steps that misbehave. runner-process.ts runs them under real limits.
import { randomBytes } from 'node:crypto'
import { open } from 'node:fs/promises'
import { devNull } from 'node:os'
import { setImmediate as waitForImmediate, setTimeout as sleep } from 'node:timers/promises'
import { definePipeline, defineStep } from '../../../shared/index.ts'

const createPipeline = (name, invoke, options = {}) =>
  definePipeline({ name, steps: [defineStep({ type: name, invoke, attempts: 1, ...options })] })

function spin(durationMs) {
  for (const endAt = Date.now() + durationMs; Date.now() < endAt;);
}

/** Two bytes in memory for each character, and just under 1 MB as JSON. */
const createDocument = () => `€${randomBytes(500_000).toString('hex')}`

export const definition = {
  settings: { lease: '2s' },
  pipelines: [
    createPipeline('block', async (step) => {
      await step.once('before', () => sleep(1))
      spin(step.input.durationMs)
      return step.succeeded(await step.once('after', () => 'stored'))
    }),
    createPipeline('hang', async () => (await waitForImmediate(), spin(Infinity)), { timeout: '1s' }),
    createPipeline('overrun', async () => (await waitForImmediate(), spin(1200), new Promise(() => {})), {
      timeout: '1s',
    }),
    createPipeline('reject', async (step) => {
      void Promise.reject(new Error('Analytics request failed'))
      await sleep(20)
      return step.succeeded()
    }),
    createPipeline('store', async (step) => {
      const document = await step.once('download', () => sleep(20).then(createDocument))
      await sleep(200)
      return step.succeeded(document.length)
    }),
    createPipeline('open', async (step) => {
      await using files = new AsyncDisposableStack()
      for (let index = 0; index < 8; index++) files.use(await open(devNull))
      await sleep(200)
      return step.succeeded()
    }),
  ],
}
