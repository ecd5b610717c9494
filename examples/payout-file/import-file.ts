import { open } from 'node:fs/promises'
import { connect, type Operations } from 'txyard'
import app, { type Payout, payoutSchema } from './app.ts'

const batchSize = 1000

/**
 * Starts one payout for each line of the JSON Lines file at `path`, and yields each line that was not started. It holds one
 * batch in memory. It is safe to run again, because each row's `payoutId` is its externalId.
 */
export async function* importPayoutFile(engine: Operations<typeof app>, owner: string, path: string) {
  const batch: { lineNumber: number; data: Payout }[] = []

  async function* flushBatch() {
    const rows = batch.splice(0)
    const { results } = await engine.startBatch(
      rows.map(({ data }) => ({ owner, transactionType: 'payout', data, metadata: { externalId: data.payoutId } })),
    )
    for (const [index, { error }] of results.entries()) {
      if (error) yield { lineNumber: rows[index]!.lineNumber, ...error }
    }
  }

  await using file = await open(path)
  let lineNumber = 0
  for await (const line of file.readLines()) {
    lineNumber++
    if (line.trim() === '') continue
    try {
      batch.push({ lineNumber, data: payoutSchema.parse(JSON.parse(line)) })
    } catch (error) {
      yield { lineNumber, code: 'invalid_input', message: String(error) }
    }
    if (batch.length === batchSize) yield* flushBatch()
  }
  if (batch.length > 0) yield* flushBatch()
}

if (import.meta.main) {
  const [owner, path] = process.argv.slice(2)
  if (!owner || !path) throw new Error('Usage: node import-file.ts OWNER FILE')
  const engine = connect({ app })
  try {
    for await (const { lineNumber, code, message } of importPayoutFile(engine, owner, path)) {
      console.error(`${path}:${lineNumber}: ${code}: ${message}`)
      process.exitCode = 1
    }
  } finally {
    await engine.close()
  }
}
