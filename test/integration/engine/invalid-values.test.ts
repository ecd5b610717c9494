import { expect, test } from 'vitest'
import { createPipeline, createStep, startTestEngine } from '../../support/engine.ts'

const cyclic = { splits: [1, 2, {}] }
cyclic.splits[2].amount = cyclic
const values = { NaN, Infinity, Map: new Map(), Set: new Set(), promise: Promise.resolve(), Date: new Date(NaN) }
const invalidValues = [...Object.values(values).map((amount) => ({ splits: [1, 2, { amount }] })), cyclic]
const uses = {
  output: (s, value) => s.succeeded(value),
  'once value': (s, value) => s.once('call', () => value).catch(() => s.succeeded()),
  switch: (s, value) => (void s.setSwitch('name', value), s.succeeded()),
  'progress report': (s, value) => (void s.progressReport(value), s.succeeded()),
}

test.each(Object.keys(uses))('an invalid %s is stuck after one run, and the note has its path', async (name) => {
  let runCount = 0
  const step = createStep('store', (s) => (runCount++, uses[name](s, invalidValues[s.input])))
  const client = await startTestEngine({ pipelines: [createPipeline('store', [step])] })
  for (const index of invalidValues.keys()) {
    const { metadata } = await client.runTransaction('store', index)
    expect(metadata).toMatchObject({ status: 'stuck', completionNote: expect.stringContaining('splits[2].amount') })
  }
  expect(runCount).toBe(invalidValues.length)
})

test("a caller's invalid value is invalid_request", async () => {
  const client = await startTestEngine({
    pipelines: [createPipeline('echo', [createStep('pass', (s) => s.succeeded())])],
  })
  const txId = await client.startTransaction('echo')
  const expected = { code: 'invalid_request', message: expect.stringContaining('splits[2].amount') }
  for (const value of invalidValues) {
    await expect(client.startTransaction('echo', value)).rejects.toMatchObject(expected)
    await expect(client.setSwitch(txId, 'name', value)).rejects.toMatchObject(expected)
  }
})
