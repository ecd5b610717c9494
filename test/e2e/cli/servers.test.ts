import { Redis } from 'ioredis'
import pg from 'pg'
import { expect, onTestFinished, test } from 'vitest'
import { startPostgres, startRedis } from '../../support/servers.ts'

test('Redis keeps what it acknowledged through kill -9, and never evicts', async () => {
  const server = await startRedis({ primaries: 0, durable: true, password: 'p@ss "word"' })
  onTestFinished(() => server.stop())
  const client = new Redis(server.url).on('error', () => {})
  onTestFinished(() => client.disconnect())
  await client.set('persisted', 'yes')
  await server.nodes[0]!.kill()
  await server.nodes[0]!.start()
  expect(await client.get('persisted')).toBe('yes')
  expect(await client.config('GET', 'appendfsync')).toContain('always')
  expect(await client.config('GET', 'maxmemory-policy')).toContain('noeviction')
})

test("connections to the embedded Postgres never get each other's results, and commits survive kill -9", async () => {
  const server = await startPostgres({ real: false })
  onTestFinished(() => server.stop())
  const pool = new pg.Pool({ connectionString: server.url, max: 6 }).on('error', () => {})
  const queries = Array.from({ length: 60 }, async (_, n) => {
    const text = 'x'.repeat(n % 2 ? 300_000 : 1)
    if (n % 7 === 0) await expect(pool.query('select 1 / $1::int', [0])).rejects.toThrow('division by zero')
    const { rows } = await pool.query(`select ${n} as n, length($1::text) as length`, [text])
    expect(rows).toEqual([{ n, length: text.length }])
  })
  await Promise.all(queries)

  await pool.query('create table persisted as select 7 as n')
  await pool.end()
  await server.kill()
  await server.start()
  const client = new pg.Client(server.url)
  await client.connect()
  expect((await client.query('select n from persisted')).rows).toEqual([{ n: 7 }])
  await client.end()
})
