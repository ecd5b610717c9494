import { execFile } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { readdirSync } from 'node:fs'
import { promisify } from 'node:util'
import { Webhook } from 'standardwebhooks'
import { defineApp, definePipeline, defineStep, defineWebhook, verify } from 'txyard'
import { testApp } from 'txyard/testing'
import { expect, onTestFinished, test } from 'vitest'
import { packageRoot } from '../../../cli/package.ts'
import { removeDirectory, createTempDirectory, waitUntil } from '../../support/servers.ts'

const hourMs = 3_600_000
const secret = `whsec_${randomBytes(24).toString('base64')}`

function runProgram(source: string, env: Record<string, string> = {}) {
  const options = { cwd: packageRoot, env: { ...process.env, FORCE_COLOR: undefined, ...env } }
  return promisify(execFile)(process.execPath, ['--input-type=module', '-e', source], options)
}

async function createFixture() {
  const pollTimes: number[] = []
  const poll = defineStep({
    type: 'poll',
    invoke(step) {
      pollTimes.push(step.now)
      return step.retryCounter < 72 ? step.retry({ after: '1h' }) : step.succeeded('settled')
    },
  })
  const engine = await testApp(
    defineApp({
      pipelines: [
        definePipeline({ name: 'poll', steps: [poll] }),
        definePipeline({ name: 'review', steps: [{ stepType: 'util/wait', switch: 'approved', timeout: '3d' }] }),
      ],
      webhooks: [
        defineWebhook({
          name: 'kyc',
          verify: verify.standardWebhooks(secret),
          route: ({ body }) => ({ txId: body.txId, switch: 'approved', value: true }),
          reply: 'thanks',
        }),
      ],
    }),
  )
  onTestFinished(() => engine.close())
  const startTransaction = async (transactionType: 'poll' | 'review') =>
    (await engine.start({ owner: 'acme', transactionType, data: {} })).metadata.txId
  const getStatus = async (txId: string) => (await engine.status(txId)).metadata.status
  return { engine, pollTimes, startTransaction, getStatus }
}

test('advance stops at each due time, and never runs a timer early', async () => {
  const { engine, pollTimes, startTransaction, getStatus } = await createFixture()
  const txId = await startTransaction('poll')
  await engine.advance('90m')
  expect(pollTimes).toHaveLength(2)
  expect(await getStatus(txId)).toBe('sleeping')

  await engine.advance('3d')
  expect((await engine.status(txId)).data).toBe('settled')
  const gaps = pollTimes.slice(1).map((time, index) => time - pollTimes[index]!)
  expect(gaps.map((gap) => Math.floor(gap / hourMs))).toEqual(Array(72).fill(1))
})

test('each app has its own clock and data, and a wait ends at its timeout', async () => {
  const [advanced, unchanged] = await Promise.all([createFixture(), createFixture()])
  const advancedTxId = await advanced.startTransaction('review')
  const unchangedTxId = await unchanged.startTransaction('review')
  await advanced.engine.advance('71h')
  expect(await advanced.getStatus(advancedTxId)).toBe('sleeping')
  await advanced.engine.advance('1h')
  await unchanged.engine.idle()
  expect(await advanced.getStatus(advancedTxId)).toBe('failed')
  expect(await unchanged.getStatus(unchangedTxId)).toBe('sleeping')
  await expect(unchanged.getStatus(advancedTxId)).rejects.toMatchObject({ code: 'not_found' })
})

test('a webhook is verified unless `verify` is false, and wakes a transaction that has slept for days', async () => {
  const { engine, startTransaction, getStatus } = await createFixture()
  const [signed, unsigned] = [await startTransaction('review'), await startTransaction('review')]
  await engine.advance('2d')
  expect((await engine.webhook('kyc', { body: { txId: unsigned } })).status).toBe(401)
  expect((await engine.webhook('other', { body: {} })).status).toBe(404)

  const [body, now] = [JSON.stringify({ txId: signed }), new Date()]
  const headers = {
    'Webhook-Id': 'e1',
    'Webhook-Timestamp': `${Math.floor(now.getTime() / 1000)}`,
    'Webhook-Signature': new Webhook(secret).sign('e1', now, body),
  }
  expect(await engine.webhook('kyc', { body, headers })).toEqual({ status: 200, body: 'thanks' })
  await engine.webhook('kyc', { body: { txId: unsigned }, verify: false })
  await engine.idle()
  expect(await getStatus(signed)).toBe('success')
  expect(await getStatus(unsigned)).toBe('success')
})

test('the warning about a step that threw shows the exception and its stack', async () => {
  const program = `
    import { defineApp, definePipeline, defineStep } from 'txyard'
    import { testApp } from 'txyard/testing'
    function chargeCard() { throw new RangeError('amount is negative') }
    const steps = [defineStep({ type: 'charge', attempts: 1, invoke: () => chargeCard() })]
    await using engine = await testApp(defineApp({ pipelines: [definePipeline({ name: 'payment', steps })] }))
    await engine.start({ owner: 'acme', transactionType: 'payment' })
    await engine.idle()`
  const { stdout } = await runProgram(program)
  expect(stdout).toMatch(/A step threw.*charge.*\n +RangeError: amount is negative\n +at chargeCard /)
})

test('many apps in one process print no warning', async () => {
  const program = `
    import { defineApp, definePipeline } from 'txyard'
    import { testApp } from 'txyard/testing'
    const steps = [{ stepType: 'util/delay', min: 0, max: 1 }]
    const app = defineApp({ pipelines: [definePipeline({ name: 'delay', steps })] })
    for (let count = 0; count < 15; count++) await (await testApp(app)).close()`
  expect(await runProgram(program)).toEqual({ stdout: '', stderr: '' })
})

test('a program exits by itself after close, and leaves no file', async () => {
  const TMPDIR = createTempDirectory('testing')
  onTestFinished(() => removeDirectory(TMPDIR))
  const program = `
    import { defineApp, definePipeline } from 'txyard'
    import { testApp } from 'txyard/testing'
    const steps = [{ stepType: 'util/delay', min: 60_000, max: 60_000 }]
    const engine = await testApp(defineApp({ pipelines: [definePipeline({ name: 'delay', steps })] }))
    const { txId } = (await engine.start({ owner: 'acme', transactionType: 'delay' })).metadata
    await engine.advance('1m')
    console.log((await engine.status(txId)).metadata.status)
    await engine.close()`
  expect(await runProgram(program, { TMPDIR })).toEqual({ stdout: 'success\n', stderr: '' })
  await waitUntil('its data directory is removed', () => readdirSync(TMPDIR).length === 0)
})
