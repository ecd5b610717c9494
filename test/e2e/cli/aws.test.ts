import { once } from 'node:events'
import { createServer, request, type RequestListener, type RequestOptions } from 'node:http'
import type { AddressInfo } from 'node:net'
import { buffer } from 'node:stream/consumers'
import { InvokeCommand, LambdaClient } from '@aws-sdk/client-lambda'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { createGatewayListener } from '../../../cli/aws/gateway.ts'
import { createInvokeListener } from '../../../cli/aws/lambda.ts'

async function startServer(listener: RequestListener) {
  const server = createServer(listener)
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => server.close().closeAllConnections())
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
  async function sendRequest(path: string, options: RequestOptions = {}, body?: string | Buffer) {
    const sent = request(url, { method: 'POST', path, ...options }).end(body)
    // An error response can arrive while the body is still being sent, and closing the server then would reset it.
    const [[response]] = await Promise.all([once(sent, 'response'), once(sent, 'finish')])
    return { status: response.statusCode, body: await buffer(response) }
  }
  return { url, sendRequest }
}

describe('the gateway', () => {
  async function startEchoGateway() {
    const { sendRequest } = await startServer(
      createGatewayListener(async (event) => ({ statusCode: 200, body: JSON.stringify(event) }), vi.fn()),
    )
    return {
      sendRequest,
      getEvent: async (...args: Parameters<typeof sendRequest>) =>
        JSON.parse((await sendRequest(...args)).body.toString()),
    }
  }

  test('builds the event that an HTTP API would', async () => {
    const { getEvent } = await startEchoGateway()
    const headers = { 'Content-Type': 'application/json', 'X-Twice': ['a', 'b'] }
    expect(await getEvent('/a%2Fb/%zz?x=1&x=%C3%A9', { headers }, '\uFEFF{"é":1}')).toMatchObject({
      version: '2.0',
      rawPath: '/a/b/%zz',
      rawQueryString: 'x=1&x=%C3%A9',
      queryStringParameters: { x: '1,é' },
      headers: { 'content-type': 'application/json', 'x-twice': 'a,b' },
      requestContext: { http: { method: 'POST' } },
      body: '\uFEFF{"é":1}',
      isBase64Encoded: false,
    })
  })

  test('gives each request an id of its own', async () => {
    const { getEvent } = await startEchoGateway()
    const [first, second] = [await getEvent('/'), await getEvent('/')].map(
      ({ requestContext }) => requestContext.requestId,
    )
    expect(first).toMatch(/^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/)
    expect(second).not.toBe(first)
  })

  test('keeps the bytes of a body that is not UTF-8, which a signature covers', async () => {
    const { getEvent } = await startEchoGateway()
    const sent = await getEvent('/', { headers: { 'content-type': 'text/plain' } }, Buffer.from([0xe9, 0xff]))
    expect(sent).toMatchObject({ isBase64Encoded: true, body: '6f8=' })
  })

  test('refuses a body over the payload limit of Lambda', async () => {
    const { sendRequest } = await startEchoGateway()
    const { status, body } = await sendRequest('/', {}, Buffer.alloc(7 * 2 ** 20))
    expect(status).toBe(413)
    expect(JSON.parse(body.toString()).code).toBe('too_large')
  })

  test("accepts only loopback host names, except for providers' webhooks", async () => {
    const { sendRequest } = await startEchoGateway()
    const getStatus = async (path: string, host: string) => (await sendRequest(path, { headers: { host } })).status
    expect(await getStatus('/v1/stats', 'localhost:1')).toBe(200)
    expect(await getStatus('/v1/stats', 'localhost.example:1')).toBe(403)
    expect(await getStatus('/v1/stats', '127.0.0.1.example')).toBe(403)
    expect(await getStatus('/webhooks/psp', 'tunnel.example')).toBe(200)
  })

  test('does not send the text of an exception to the client', async () => {
    const onError = vi.fn()
    const { sendRequest } = await startServer(
      createGatewayListener(() => Promise.reject(new Error('hunter2')), onError),
    )
    const { status, body } = await sendRequest('/')
    expect(status).toBe(500)
    expect(body.toString()).not.toContain('hunter2')
    expect(onError).toHaveBeenCalledWith(new Error('hunter2'))
  })
})

describe('the Invoke endpoint', () => {
  async function startEndpoint(invoke: (event: unknown) => Promise<unknown>) {
    const { url, sendRequest } = await startServer(
      createInvokeListener((name) => (name === 'existing' ? invoke : undefined), vi.fn()),
    )
    const client = new LambdaClient({ endpoint: url })
    const sendInvoke = (FunctionName: string, InvocationType?: 'Event') =>
      client.send(new InvokeCommand({ FunctionName, InvocationType, Payload: '{"n":1}' }))
    return { sendRequest, sendInvoke }
  }

  test("responds to the SDK's asynchronous invoke before the function returns", async () => {
    const invoke = vi.fn(() => new Promise(() => {}))
    const { sendInvoke } = await startEndpoint(invoke)
    expect((await sendInvoke('existing', 'Event')).StatusCode).toBe(202)
    expect(invoke).toHaveBeenCalledWith({ n: 1 })
    await expect(sendInvoke('other', 'Event')).rejects.toMatchObject({ name: 'ResourceNotFoundException' })
  })

  test('gives a synchronous invoke the result, or the error', async () => {
    const { sendInvoke } = await startEndpoint(vi.fn().mockResolvedValueOnce([7]).mockRejectedValue(new Error('no')))
    expect((await sendInvoke('existing')).Payload?.transformToString()).toBe('[7]')
    expect((await sendInvoke('existing')).FunctionError).toBe('Unhandled')
  })

  test('rejects requests from a web page', async () => {
    const invoke = vi.fn()
    const { sendRequest } = await startEndpoint(invoke)
    const authorization = 'AWS4-HMAC-SHA256 Credential=x'
    for (const headers of [
      {},
      { authorization, origin: 'http://page.example' },
      { authorization, host: 'page.example' },
    ]) {
      expect((await sendRequest('/2015-03-31/functions/existing/invocations', { headers }, '{}')).status).toBe(403)
    }
    expect(invoke).not.toHaveBeenCalled()
  })
})
