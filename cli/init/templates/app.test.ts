import { testApp } from 'txyard/testing'
import { afterAll, expect, test } from 'vitest'
import app from './app.ts'

const engine = await testApp(app)
afterAll(() => engine.close())

test('the example passes its input through', async () => {
  const { metadata } = await engine.start({ owner: 'acme', transactionType: 'example', data: { afield: 'xyz' } })

  const result = await engine.result(metadata.txId)
  expect(result.metadata.status).toBe('success')
  expect(result.data).toEqual({ afield: 'xyz' })
})

test('an order sleeps until it is approved', async () => {
  const { metadata } = await engine.start({ owner: 'acme', transactionType: 'order', data: { amount: 100 } })
  await engine.idle()
  expect((await engine.status(metadata.txId)).metadata.status).toBe('sleeping')

  await engine.setSwitch(metadata.txId, 'approved', true)
  expect((await engine.result(metadata.txId)).metadata.status).toBe('success')
})

test('an order can be cancelled while it sleeps', async () => {
  const { metadata } = await engine.start({ owner: 'acme', transactionType: 'order', data: { amount: 100 } })
  await engine.idle()

  await engine.cancel(metadata.txId)
  expect((await engine.result(metadata.txId)).metadata.status).toBe('cancelled')
})
