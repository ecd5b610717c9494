import { setImmediate } from 'node:timers/promises'
import keySlot from 'cluster-key-slot'
import { Redis } from 'ioredis'
import { expect, onTestFinished, test } from 'vitest'
import { Connection } from '../../shared/redis/connection.ts'
import { startRedis } from '../support/servers.ts'

test('a connection that is closed while it follows a moving slot causes no unhandled rejection', async () => {
  const redis = await startRedis({ primaries: 2 })
  const [from, to] = redis.nodes.map(({ url }) => new Redis(url))
  const connection = new Connection(redis.createOptions())
  const rejections: unknown[] = []
  const recordRejection = (reason) => rejections.push(reason)
  process.on('unhandledRejection', recordRejection)
  onTestFinished(async () => {
    process.off('unhandledRejection', recordRejection)
    for (const client of [from, to]) client.disconnect()
    await redis.stop()
  })

  await to.cluster('SETSLOT', keySlot('b'), 'IMPORTING', await from.cluster('MYID'))
  await from.cluster('SETSLOT', keySlot('b'), 'MIGRATING', await to.cluster('MYID'))
  expect(await connection.send((client) => client.get('b'), 5000)).toBeNull()
  await to.client('PAUSE', 10_000)
  await expect(connection.send((client) => client.get('b'), 300)).rejects.toThrow('No reply within 300 ms')
  // The socket closes within a few iterations of the event loop.
  for (let iteration = 0; iteration < 100; iteration++) await setImmediate()
  expect(rejections).toEqual([])
})
