import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import { expect, onTestFinished, test, vi } from 'vitest'
import { createInvokeListener } from '../../../cli/aws/lambda.ts'
import { handler } from '../../../infra/installer.ts'
import { TxyardError, UnavailableError } from '../../../shared/model/errors.ts'
import { startServer } from '../../e2e/deployed/listen.ts'

/** Sends CloudFormation's event, with a sweeper that throws each of `errors` in turn and then succeeds. */
async function sendEvent(event: object, errors: Error[], remainingMs = 900_000) {
  const installs: unknown[] = []
  async function handleInstall(payload: unknown) {
    const error = errors[installs.push(payload) - 1]
    if (error) throw error
  }
  const findFunction = (name: string) => (name === 'pay-sweeper' ? handleInstall : undefined)
  const lambda = await startServer(createServer(createInvokeListener(findFunction, () => {})))
  let result: any
  const bucket = await startServer(
    createServer((request, response) => {
      void json(request).then((body) => {
        result = body
        response.end()
      })
    }),
  )
  onTestFinished(() => [lambda, bucket].forEach((server) => server.close()))
  vi.stubEnv('AWS_ENDPOINT_URL', lambda.url)
  const ResourceProperties = { Sweeper: 'pay-sweeper', Release: 'r2' }
  await handler({ RequestType: 'Create', ResponseURL: bucket.url, ResourceProperties, ...event } as any, {
    getRemainingTimeInMillis: () => remainingMs,
  })
  return { installs, result }
}

test('retries while a store is not ready', async () => {
  const { installs, result } = await sendEvent({}, [new UnavailableError('Postgres timed out')])
  expect(installs).toEqual([{ install: 'r2' }, { install: 'r2' }])
  expect(result.Status).toBe('SUCCESS')
})

test('retries on creation when a new proxy rejects its password', async () => {
  const { result } = await sendEvent({}, [new TxyardError('misconfigured', 'Postgres refused the password')])
  expect(result.Status).toBe('SUCCESS')
})

test('fails an update without a retry when the install is rejected', async () => {
  const { installs, result } = await sendEvent({ RequestType: 'Update' }, [
    new TxyardError('misconfigured', 'Redis may evict keys'),
  ])
  expect(installs).toHaveLength(1)
  expect(result).toMatchObject({ Status: 'FAILED', Reason: expect.stringContaining('Redis may evict keys') })
})

test('reports the last error before its own timeout, within the response size limit', async () => {
  const { result } = await sendEvent({}, [new UnavailableError('€'.repeat(10_000))], 1000)
  expect(result).toMatchObject({ Status: 'FAILED', Reason: expect.stringContaining('UnavailableError: €') })
  expect(Buffer.byteLength(JSON.stringify(result))).toBeLessThan(3500)
})

test('installs on an update or a rollback without replacing itself, and does nothing on deletion', async () => {
  const update = await sendEvent({ RequestType: 'Update', PhysicalResourceId: 'first' }, [])
  expect(update).toMatchObject({ installs: [{ install: 'r2' }], result: { PhysicalResourceId: 'first' } })
  const deletion = await sendEvent({ RequestType: 'Delete', PhysicalResourceId: 'first' }, [])
  expect(deletion).toMatchObject({ installs: [], result: { Status: 'SUCCESS' } })
})
