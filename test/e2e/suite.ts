import { randomUUID } from 'node:crypto'
import { Webhook } from 'standardwebhooks'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { type ApiError, type Client, createClient, type State, verifyWebhook } from '../../shared/client/index.ts'
import { waitUntil } from '../support/wait-until.ts'
import type app from './app.ts'
import { type Listener, startListener } from './listener.ts'
import { createProviderRequest } from './provider-request.ts'

/** A running deployment of ./app.ts. */
export interface Target {
  url: string
  operatorKey: string
  /** The host and port at which the functions reach a listener on this machine. By default, 127.0.0.1 and a free port. */
  listener?: { host: string; port: number }
  stop(): Promise<void>
}

/** Registers tests that use every function through HTTP only, so they run against any deployment. */
export function registerEndToEndTests(name: string, startTarget: () => Promise<Target>) {
  describe.concurrent(name, () => {
    let target: Target
    let listener: Listener
    let operator: Client
    let acme: Client<typeof app>
    const failingPaths = new Set<string>()

    const createOwnerClient = async (owner: string) =>
      createClient<typeof app>({ url: target.url, apiKey: (await operator.createKey({ owner })).key })
    const sendRequest = (path: string, init?: RequestInit) => fetch(target.url.replace(/\/$/, '') + path, init)
    const getWebhookUrl = (path: string) => `http://${target.listener?.host ?? '127.0.0.1'}:${listener.port}${path}`
    const listRequests = (path: string) => listener.received.filter((each) => each.path === path)
    const waitForState = (txId: string, description: string, predicate: (state: State) => boolean) =>
      waitUntil(description, () => operator.state(txId).then((state) => predicate(state) && state)) as Promise<State>
    const waitUntilSleeping = (txId: string) =>
      waitForState(txId, 'the transaction sleeps', (state) => state.transactionData.status === 'sleeping')
    const waitUntilArchived = (txId: string) =>
      waitForState(txId, 'the transaction is archived', (state) => state.location === 'archive')

    beforeAll(async () => {
      target = await startTarget()
      const respond: Parameters<typeof startListener>[0] = ({ path }, response) =>
        response.writeHead(failingPaths.has(path) ? 500 : 204).end()
      listener = await startListener(respond, target.listener?.port)
      operator = createClient({ url: target.url, apiKey: target.operatorKey })
      acme = await createOwnerClient('acme')
    }, 900_000)

    afterAll(async () => {
      await listener?.stop()
      await target?.stop()
    }, 120_000)

    test('a long-polled start responds with its result, digits intact', async () => {
      const data = { amount: 12345678901234567890n, list: [], name: 'Zoë \u0000 😀' }
      const summary = await acme.start({ transactionType: 'echo', data, metadata: { poll: 'long' } })
      expect(await acme.result(summary)).toMatchObject({ metadata: { owner: 'acme', status: 'success' }, data })
    })

    test('a sleeper moves to the archive, and its owner wakes it with a switch', async () => {
      const { txId } = (await acme.start({ transactionType: 'confirm', data: { order: 7 } })).metadata
      await waitUntilArchived(txId)
      expect((await acme.status(txId)).progressReport).toEqual({ waitingFor: 'code' })
      expect(await acme.setSwitch(txId, 'code', '0042')).toEqual({ changed: true, woke: true })
      expect((await acme.result(txId)).data).toEqual({ input: { order: 7 }, code: '0042', wokeBy: 'switch' })
      expect(await acme.getSwitch(txId, 'code')).toBe('0042')
    })

    test('a timer wakes a sleeper, and not early', async () => {
      const { data } = await acme.result(await acme.start({ transactionType: 'delay', data: { ms: 700 } }))
      expect(data?.wokeBy).toBe('timer')
      expect(data?.sleptMs).toBeGreaterThanOrEqual(700)
    })

    test('an externalId still finds its transaction, and starts no other, once that is archived', async () => {
      const externalId = `INV/${randomUUID()} 100% +é&`
      const start = (n: number) => acme.start({ transactionType: 'echo', data: { n }, metadata: { externalId } })
      const { txId } = (await start(1)).metadata
      await waitUntilArchived(txId)
      expect((await start(1)).metadata).toMatchObject({ txId, status: 'success' })
      await expect(start(2)).rejects.toMatchObject({ status: 409, code: 'external_id_conflict' })
      expect((await acme.status({ externalId })).metadata.txId).toBe(txId)
      expect((await operator.status({ externalId, owner: 'acme' })).metadata.txId).toBe(txId)
    })

    test('a result webhook is signed, retried, marked as failed and redelivered', async () => {
      failingPaths.add('/result')
      const metadata = { webhook: getWebhookUrl('/result') }
      const { txId } = (await acme.start({ transactionType: 'echo', data: { paid: true }, metadata })).metadata
      await waitForState(txId, 'the webhook has failed', (state) => state.webhook.status === 'failed')
      expect(listRequests('/result')).toHaveLength(2)

      failingPaths.delete('/result')
      await operator.redeliver(txId)
      await waitForState(txId, 'the webhook is delivered', (state) => state.webhook.status === 'delivered')
      const secret = await acme.webhookSecret()
      const { body, headers } = listRequests('/result').at(-1)!
      const event = { eventType: 'complete', metadata: { txId }, data: { paid: true } }
      expect(await verifyWebhook({ body, headers, secret })).toMatchObject(event)
      expect(new Webhook(secret).verify(body, headers as Record<string, string>)).toMatchObject(event)
    })

    test("a provider's webhook reaches its transaction, whether it arrives after the reference or before", async () => {
      const [late, early] = [randomUUID(), randomUUID()]
      const sendWebhook = (chargeId: string, secret?: string) =>
        sendRequest('/webhooks/psp', {
          method: 'POST',
          ...createProviderRequest([{ id: 'e1', chargeId, outcome: 'paid' }], secret),
        })
      const waiting = await acme.start({ transactionType: 'charge', data: { chargeId: late } })
      await waitUntilSleeping(waiting.metadata.txId)
      expect((await sendWebhook(late, 'whsec_b3RoZXI=')).status).toBe(401)
      expect(await (await sendWebhook(late)).text()).toBe('[accepted]')
      expect((await acme.result(waiting)).data).toEqual({ outcome: 'paid' })

      expect((await sendWebhook(early)).status).toBe(200)
      const startedAfterEvent = await acme.start({ transactionType: 'charge', data: { chargeId: early } })
      expect((await acme.result(startedAfterEvent)).data).toEqual({ outcome: 'paid' })
      const { transactions } = await operator.list({ reference: `psp:${early}` })
      expect(transactions.map((each) => each.metadata.txId)).toEqual([startedAfterEvent.metadata.txId])
    })

    test('a child pipeline runs in its own node group', async () => {
      const { metadata } = await acme.result(await acme.start({ transactionType: 'transfer' }))
      const { flow } = await operator.state(metadata.txId)
      const groups = flow.filter((entry) => entry.stepType === 'test/echo').map((entry) => entry.vog_nodeGroup)
      expect(metadata.status).toBe('success')
      expect(groups).toEqual(['master', 'payouts', 'master'])
    })

    test('a cancel rolls back what had succeeded', async () => {
      const { txId } = (await acme.start({ transactionType: 'order' })).metadata
      await waitUntilSleeping(txId)
      await acme.cancel(txId)
      expect((await acme.result(txId)).metadata.status).toBe('cancelled')
      expect(await operator.getSwitch(txId, 'released')).toBe('hold-1')
    })

    test('an operator resumes one stuck transaction and aborts another', async () => {
      const startStuck = async () => (await acme.result(await acme.start({ transactionType: 'failing' }))).metadata
      const [resumed, aborted] = await Promise.all([startStuck(), startStuck()])
      expect(resumed.status).toBe('stuck')
      expect(aborted.status).toBe('stuck')
      await operator.setSwitch(resumed.txId, 'fixed', true)
      await operator.resume(resumed.txId)
      await operator.abort(aborted.txId, 'Refunded manually')
      expect((await acme.result(resumed.txId)).metadata.status).toBe('success')
      expect((await acme.result(aborted.txId)).metadata).toMatchObject({
        status: 'aborted',
        completionNote: 'Refunded manually',
      })
    })

    test('an operator wakes a sleeper early, and the history records the actor', async () => {
      const { txId } = (await acme.start({ transactionType: 'delay', data: { ms: 86_400_000 } })).metadata
      await waitUntilSleeping(txId)
      await operator.wake(txId)
      expect((await acme.result(txId)).data).toMatchObject({ wokeBy: 'manual' })
      expect((await operator.state(txId)).history).toMatchObject([{ action: 'wake', by: 'root' }])
    })

    test("a list pages through one owner's live and archived transactions", async () => {
      const client = await createOwnerClient(`lister-${randomUUID()}`)
      const first = (await client.start({ transactionType: 'echo' })).metadata.txId
      await waitUntilArchived(first)
      const second = (await client.start({ transactionType: 'confirm' })).metadata.txId
      const newest = await client.list({ limit: 1 })
      const rest = await client.list({ limit: 5, cursor: newest.cursor })
      expect(newest.transactions).toMatchObject([{ metadata: { txId: second } }])
      expect(rest).toMatchObject({ transactions: [{ metadata: { txId: first } }], cursor: null })
      expect((await client.list({ status: 'success' })).transactions).toMatchObject([{ metadata: { txId: first } }])
    })

    test('a key works as soon as it is created, and stops when it is revoked', async () => {
      const { id, key } = await operator.createKey({ operator: true, name: 'on call' })
      const onCall = createClient({ url: target.url, apiKey: key })
      expect(await onCall.listKeys()).toContainEqual({
        id,
        owner: null,
        name: 'on call',
        createdTime: expect.any(String),
      })
      await operator.revokeKey(id)
      const authError = await waitUntil('the key is refused', () =>
        onCall.listKeys().then(
          () => undefined,
          (error: ApiError) => error,
        ),
      )
      expect(authError.status).toBe(401)
    })

    test('health, stats, the API description and the console are served', async () => {
      await operator.health()
      expect((await operator.stats()).nodeGroups.map((group) => group.name).toSorted()).toEqual(['master', 'payouts'])
      expect(await (await sendRequest('/v1/openapi.json')).json()).toMatchObject({ openapi: '3.1.0' })
      const page = await sendRequest('/console/transactions/any')
      const script = /<script[^>]* src="([^"]+)"/.exec(await page.text())![1]!
      expect((await fetch(new URL(script, page.url))).headers.get('content-type')).toContain('javascript')
    })

    test('an invalid path, method or input gets a problem response', async () => {
      const unknownPath = await sendRequest('/v2/nothing')
      expect(await unknownPath.json()).toMatchObject({ status: 404, code: 'not_found' })
      const invalidMethod = await sendRequest('/v1/transactions', { method: 'DELETE' })
      expect(await invalidMethod.json()).toMatchObject({ status: 405, code: 'method_not_allowed' })
      // @ts-expect-error The pipeline's schema requires a number.
      const mistyped = acme.start({ transactionType: 'delay', data: { ms: 'soon' } })
      await expect(mistyped).rejects.toMatchObject({ code: 'invalid_input', message: expect.stringContaining('ms') })
    })
  })
}
